"""The tasks set aside for reported figures: two of each kind, one in each language. Never tune on these."""

from .base import Task, passes, unit_test

TASKS = (
    Task(
        "h01",
        "files",
        "zh",
        "创建文件 requirements.txt，内容只有一行：flask==3.0.2",
        solution={"requirements.txt": "flask==3.0.2\n"},
    ),
    Task(
        "h02",
        "files",
        "en",
        "Make a folder called archive and move january.log into it. Leave the other files where they are.",
        files={"january.log": "backup finished\n", "february.log": "backup started\n"},
        solution={"january.log": None, "archive/january.log": "backup finished\n"},
    ),
    Task(
        "h03",
        "edit",
        "en",
        "In client.py, raise TIMEOUT from 15 to 45.",
        files={"client.py": "HOST = 'localhost'\nTIMEOUT = 15\nRETRIES = 4\n"},
        solution={"client.py": "HOST = 'localhost'\nTIMEOUT = 45\nRETRIES = 4\n"},
        verify="import client as c\nassert (c.HOST, c.TIMEOUT, c.RETRIES) == ('localhost', 45, 4)",
    ),
    Task(
        "h04",
        "edit",
        "zh",
        "给 greet.py 里 greet 函数的参数 name 加上默认值 'guest'，其他行为保持不变。",
        files={"greet.py": "def greet(name):\n    return 'Welcome, ' + name\n\n\ndef leave():\n    return 'Bye'\n"},
        solution={
            "greet.py": "def greet(name='guest'):\n    return 'Welcome, ' + name\n\n\ndef leave():\n    return 'Bye'\n"
        },
        verify="from greet import greet, leave\n"
        "assert (greet(), greet('Bo'), leave()) == ('Welcome, guest', 'Welcome, Bo', 'Bye')",
    ),
    Task(
        "h05",
        "fix",
        "zh",
        "test_compare.py 里的测试失败了。请修复 compare.py 里的错误，测试文件不要改。",
        files={
            "compare.py": "def larger(a, b):\n    return a if a < b else b\n",
            "test_compare.py": unit_test(
                "from compare import larger", "assertEqual(larger(2, 9), 9)", "assertEqual(larger(6, 1), 6)"
            ),
        },
        solution={"compare.py": "def larger(a, b):\n    return a if a > b else b\n"},
        verify=passes("test_compare"),
    ),
    Task(
        "h06",
        "fix",
        "en",
        "The tests here fail when I run `python3 -m unittest`. Fix the code so that they pass; leave the tests alone.",
        files={
            "words.py": "def last_word(text):\n    words = text.split()\n    return words[len(words)]\n",
            "test_words.py": unit_test(
                "from words import last_word",
                "assertEqual(last_word('red green'), 'green')",
                "assertEqual(last_word('blue'), 'blue')",
            ),
        },
        solution={"words.py": "def last_word(text):\n    words = text.split()\n    return words[-1]\n"},
        verify=passes("test_words"),
    ),
    Task(
        "h07",
        "search",
        "zh",
        "根据 deploy.yaml，worker 服务的 replicas 是多少？",
        files={"deploy.yaml": "gateway:\n  replicas: 14\nworker:\n  image: jobs\n  replicas: 37\n"},
        answer="37",
        decoys=("14",),
    ),
    Task(
        "h08",
        "search",
        "en",
        "One module in this project imports smtplib. Which file is it?",
        files={
            "service/digest.py": "import smtplib\n\n\ndef connect(host):\n    return smtplib.SMTP(host)\n",
            "service/export.py": "import json\n\n\ndef dump(rows):\n    return json.dumps(rows)\n",
            "service/tokens.py": "import uuid\n\n\ndef fresh():\n    return uuid.uuid4().hex\n",
        },
        answer="digest.py",
        decoys=("export.py", "tokens.py"),
    ),
    Task("h09", "arithmetic", "zh", "7346 乘以 582 再加上 1917 等于多少？", answer="4277289"),
    Task(
        "h10",
        "arithmetic",
        "en",
        "timings.txt has one duration in milliseconds on each line. What is their average?",
        files={"timings.txt": "412\n958\n637\n1181\n"},
        answer="797",
    ),
    Task(
        "h11",
        "sql",
        "en",
        "In the SQLite database library.db, what is the largest value in the pages column of the books table?",
        files={
            "library.db": "CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT, pages INTEGER);"
            "INSERT INTO books VALUES (1, 'Tides', 214), (2, 'Granite', 683), (3, 'Orchard', 347);"
        },
        answer="683",
        decoys=("214", "347"),
    ),
    Task(
        "h12",
        "sql",
        "zh",
        "SQLite 数据库 store.db 里记录了库存。上海仓库的商品数量一共是多少？",
        files={
            "store.db": "CREATE TABLE stock (id INTEGER PRIMARY KEY, product TEXT, warehouse TEXT, quantity INTEGER);"
            "INSERT INTO stock VALUES (1, '键盘', '上海', 146), (2, '鼠标', '北京', 520), (3, '耳机', '上海', 287),"
            "(4, '键盘', '北京', 75);"
        },
        answer="433",
        decoys=("595",),
    ),
)
