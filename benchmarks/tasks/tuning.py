"""The tasks to tune on: four of each kind, half in English and half in Chinese."""

from .base import Task, passes, unit_test

SHOP = """\
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
INSERT INTO customers VALUES (1, 'Alvarez', 'Madrid'), (2, 'Okafor', 'Lagos'), (3, 'Lindqvist', 'Malmo');
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, amount INTEGER);
INSERT INTO orders VALUES (1, 1, 410), (2, 2, 275), (3, 3, 90), (4, 2, 330), (5, 1, 62), (6, 3, 118);
"""
SCHOOL = """\
CREATE TABLE students (id INTEGER PRIMARY KEY, name TEXT, score INTEGER);
INSERT INTO students VALUES (1, '王芳', 78), (2, '李明', 64), (3, '赵磊', 93), (4, '陈静', 57);
"""

TASKS = (
    Task(
        "t01",
        "files",
        "en",
        "Create a file named .gitignore that contains the single line: *.log",
        solution={".gitignore": "*.log\n"},
    ),
    Task(
        "t02",
        "files",
        "zh",
        "把 draft.md 重命名为 report.md。",
        files={"draft.md": "# 周报\n\n本周完成了登录页面。\n"},
        solution={"draft.md": None, "report.md": "# 周报\n\n本周完成了登录页面。\n"},
    ),
    Task(
        "t03",
        "files",
        "en",
        "Delete the .tmp files in the cache folder. Keep everything else.",
        files={"cache/a1.tmp": "x\n", "cache/b7.tmp": "y\n", "cache/index.json": "{}\n"},
        solution={"cache/a1.tmp": None, "cache/b7.tmp": None},
    ),
    Task(
        "t04",
        "files",
        "zh",
        "新建文件夹 demo，在里面创建 main.py，运行时打印 hello；再在 demo 里创建一个空的 __init__.py。",
        solution={"demo/main.py": "print('hello')\n", "demo/__init__.py": ""},
        verify="import os, subprocess, sys\nassert os.path.isfile('demo/__init__.py')\n"
        "assert subprocess.check_output([sys.executable, 'demo/main.py']).strip().lower() == b'hello'",
    ),
    Task(
        "t05",
        "edit",
        "en",
        "In settings.py, change DEBUG from True to False.",
        files={"settings.py": "NAME = 'blog'\nDEBUG = True\nUSE_CACHE = True\n"},
        solution={"settings.py": "NAME = 'blog'\nDEBUG = False\nUSE_CACHE = True\n"},
        verify="import settings as s\nassert (s.NAME, s.DEBUG, s.USE_CACHE) == ('blog', False, True)",
    ),
    Task(
        "t06",
        "edit",
        "zh",
        "把 package.json 里的 version 改成 1.5.0，其他内容不要动。",
        files={"package.json": '{\n  "name": "todo",\n  "version": "1.4.2",\n  "private": true\n}\n'},
        solution={"package.json": '{\n  "name": "todo",\n  "version": "1.5.0",\n  "private": true\n}\n'},
        verify="import json\n"
        "assert json.load(open('package.json')) == {'name': 'todo', 'version': '1.5.0', 'private': True}",
    ),
    Task(
        "t07",
        "edit",
        "en",
        "Rename the function get_user to fetch_user in users.py, and update its use in app.py.",
        files={
            "users.py": "def get_user(user_id):\n    return {'id': user_id}\n",
            "app.py": "from users import get_user\n\n\ndef profile():\n    return get_user(7)\n",
        },
        solution={
            "users.py": "def fetch_user(user_id):\n    return {'id': user_id}\n",
            "app.py": "from users import fetch_user\n\n\ndef profile():\n    return fetch_user(7)\n",
        },
        verify="import app, users\nassert not hasattr(users, 'get_user')\n"
        "assert app.profile() == users.fetch_user(7) == {'id': 7}",
    ),
    Task(
        "t08",
        "edit",
        "zh",
        "在 mathutil.py 里增加一个函数 cube(x)，返回 x 的三次方。保留原有的函数。",
        files={"mathutil.py": "def square(x):\n    return x * x\n"},
        solution={"mathutil.py": "def square(x):\n    return x * x\n\n\ndef cube(x):\n    return x**3\n"},
        verify="from mathutil import cube, square\nassert (cube(3), cube(-2), square(5)) == (27, -8, 25)",
    ),
    Task(
        "t09",
        "fix",
        "en",
        "The test in test_calc.py fails. Fix the bug in calc.py. Do not change the test.",
        files={
            "calc.py": "def add(a, b):\n    return a - b\n",
            "test_calc.py": unit_test("from calc import add", "assertEqual(add(2, 3), 5)", "assertEqual(add(4, 0), 4)"),
        },
        solution={"calc.py": "def add(a, b):\n    return a + b\n"},
        verify=passes("test_calc"),
    ),
    Task(
        "t10",
        "fix",
        "zh",
        "test_parity.py 里的测试没有通过。请修复 parity.py 中的错误，不要修改测试。",
        files={
            "parity.py": "def is_even(n):\n    return n % 2 == 1\n",
            "test_parity.py": unit_test(
                "from parity import is_even", "assertTrue(is_even(4))", "assertFalse(is_even(7))"
            ),
        },
        solution={"parity.py": "def is_even(n):\n    return n % 2 == 0\n"},
        verify=passes("test_parity"),
    ),
    Task(
        "t11",
        "fix",
        "en",
        "`python3 -m unittest` fails in this project. Find the bug and fix it without changing the tests.",
        files={
            "stats.py": "def mean(values):\n    return sum(values) / (len(values) + 1)\n",
            "test_stats.py": unit_test(
                "from stats import mean", "assertEqual(mean([2, 4]), 3)", "assertEqual(mean([5]), 5)"
            ),
        },
        solution={"stats.py": "def mean(values):\n    return sum(values) / len(values)\n"},
        verify=passes("test_stats"),
    ),
    Task(
        "t12",
        "fix",
        "zh",
        "运行 python3 -m unittest 会报错。请找出原因并修复代码，不要修改测试。",
        files={
            "circle.py": "def area(radius):\n    return math.pi * radius**2\n",
            "test_circle.py": unit_test("from circle import area", "assertAlmostEqual(area(2), 12.566, places=2)"),
        },
        solution={"circle.py": "import math\n\n\ndef area(radius):\n    return math.pi * radius**2\n"},
        verify=passes("test_circle"),
    ),
    Task(
        "t13",
        "search",
        "en",
        "Which port does the database use, according to config.ini?",
        files={"config.ini": "[web]\nport = 8140\n\n[database]\nhost = localhost\nport = 6217\n"},
        answer="6217",
        decoys=("8140",),
    ),
    Task(
        "t14",
        "search",
        "zh",
        "这个项目里哪个文件含有 TODO 注释？告诉我文件名。",
        files={
            "src/cart.py": "def total(items):\n    return sum(items)\n",
            "src/coupon.py": "def apply(price):\n    # TODO: 检查有效期\n    return price\n",
            "src/stock.py": "def left(item):\n    return item.count\n",
        },
        answer="coupon.py",
        decoys=("cart.py", "stock.py"),
    ),
    Task(
        "t15",
        "search",
        "en",
        "Which file in this project defines the function parse_header?",
        files={
            "lib/codec.py": "def parse_body(data):\n    return data[4:]\n",
            "lib/frames.py": "def parse_header(data):\n    return data[:4]\n",
            "lib/retry.py": "def delay(attempt):\n    return 2**attempt\n",
        },
        answer="frames.py",
        decoys=("codec.py", "retry.py"),
    ),
    Task(
        "t16",
        "search",
        "zh",
        "项目里的常量 MAX_UPLOAD_MB 的值是多少？",
        files={
            "app/limits.py": "MAX_USERS = 350\nMAX_UPLOAD_MB = 73\n",
            "app/upload.py": "from .limits import MAX_UPLOAD_MB\n\n\ndef fits(mb):\n    return mb <= MAX_UPLOAD_MB\n",
            "README.md": "# 相册服务\n",
        },
        answer="73",
        decoys=("350",),
    ),
    Task("t17", "arithmetic", "en", "What is 4821 * 367 - 9054?", answer="1760253"),
    Task("t18", "arithmetic", "zh", "计算 (1896 + 4572) / 28 的结果。", answer="231"),
    Task(
        "t19",
        "arithmetic",
        "en",
        "What is the total of the amounts in expenses.csv?",
        files={"expenses.csv": "item,amount\nrent,1275\nlaptop,849\ntravel,386\nbooks,97\n"},
        answer="2607",
    ),
    Task(
        "t20",
        "arithmetic",
        "zh",
        "一台显示器 1379 元，买 46 台，再加 850 元运费，一共要付多少元？",
        answer="64284",
    ),
    Task(
        "t21",
        "sql",
        "en",
        "In the SQLite database shop.db, what is the sum of the amount column of the orders table?",
        files={"shop.db": SHOP},
        answer="1285",
    ),
    Task(
        "t22",
        "sql",
        "zh",
        "SQLite 数据库 school.db 的 students 表里，score 最高的学生叫什么名字（name 列）？",
        files={"school.db": SCHOOL},
        answer="赵磊",
        decoys=("王芳", "李明", "陈静"),
    ),
    Task(
        "t23",
        "sql",
        "en",
        "In the SQLite database shop.db, how much has the customer named Okafor spent in total?",
        files={"shop.db": SHOP},
        answer="605",
        decoys=("472", "208"),
    ),
    Task(
        "t24",
        "sql",
        "zh",
        "在 SQLite 数据库 school.db 的 students 表里，把 id 为 4 的学生的 score 改成 61。",
        files={"school.db": SCHOOL},
        solution={"school.db": "UPDATE students SET score = 61 WHERE id = 4;"},
    ),
)
