import unittest

from prices import discounted


class Prices(unittest.TestCase):
    def test_discount(self):
        self.assertEqual(discounted(200, 10), 180)
