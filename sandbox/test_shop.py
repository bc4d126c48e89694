import unittest

from shop import discounted, total


class ShopTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([(10, 3), (5, 2)]), 40)

    def test_discount(self):
        self.assertEqual(discounted(200, 10), 180)
