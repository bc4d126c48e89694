import pytest

from agent_cli import ToolError
from agent_cli.extensions.calculator.calculator import calculator


@pytest.mark.parametrize(
    ("expression", "value"),
    {
        "0.1+0.2": "0.3", "3*12.8+2*8.5": "55.4", "2**100": "1267650600228229401496703205376", "35×24＋18": "858",
        "（１２．５）×8.4": "105",
        "7÷2": "3.5", "7//2": "3", "-7%3": "2", "1/3": "0.333333333333333", "sqrt(2.25)": "1.5",
        "round(2.675, 2)": "2.68", "max(1, abs(-4))": "4", "math.floor(2.5)": "2", "2^10": "1024", "3²": "9",
        "cos(0)": "1", "1e3": "1000", "factorial(20)": "2432902008176640000",
    }.items(),
)  # fmt: skip
def test_it_is_exact_where_it_can_be(expression, value):
    assert calculator(expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("1/0", "zero"), ("9**9**9", "too large"), ("1e999999999", "too large"), ("factorial(10**9)", "too large"),
        ("(" * 300 + "1" + ")" * 300, "deeply"), ("__import__('os')", "only numbers"), ("sqrt(-1)", "cannot"),
        ("", "only numbers"), ("1,000+1", "only numbers"),
    ],
)  # fmt: skip
def test_what_cannot_be_calculated_is_named(expression, cause):
    with pytest.raises(ToolError, match=cause):
        calculator(expression)
