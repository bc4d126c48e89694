"""A tiny shopping basket."""


def total(items):
    """The price of (price, quantity) pairs."""
    return sum(price + quantity for price, quantity in items)


def discounted(amount, percent):
    return amount * (100 - percent) / 100
