import io

from server import action


def pdf(*pages, password=None):
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def dictionary(**values):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in values.items()})

    writer, file = PdfWriter(), io.BytesIO()
    font = dictionary(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), StreamObject()
        stream.set_data(f"BT /F 12 Tf 20 100 Td ({text}) Tj ET".encode())
        page.update(dictionary(Resources=dictionary(Font=dictionary(F=font))))
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file)
    return file.getvalue()


def test_a_pdf_is_read_as_text_or_says_why_not(user, capfd):
    files = {"a": pdf("Hello", "again"), "b": pdf(""), "c": pdf("x", password="p"), "d": pdf("x")[:90]}
    user.files(files)
    user.task(*(action("READ_FILE", path=name) for name in files), action("EDIT_FILE", path="a", old="Hello", new="x"))
    text, scanned, locked, damaged, edit = (result.output for result in user.results)
    assert text == "[Page 1 of 2]\nHello\n[Page 2 of 2]\nagain\n"
    assert "no text" in scanned
    assert "password" in locked
    assert "cannot be read" in damaged
    assert "cannot be edited" in edit
    assert capfd.readouterr().err == ""
