//! What is worked out on decimals as if they were whole numbers: quotients, divisors and multiples.

use num_bigint::{BigInt, Sign};

use super::Numeric;
use super::wide::Wide;
use crate::{Error, Result};

impl Numeric {
    /// The quotient, without its fraction.
    pub(crate) fn whole_quotient(self, divisor: Self) -> Result<Self> {
        if divisor.mantissa == 0 {
            return Err(Error::division_by_zero());
        }
        Wide { scale: 0, ..Wide::combine(self, divisor, |a, b| a / b) }.fit()
    }

    pub(crate) fn gcd(self, other: Self) -> Result<Self> {
        Wide::combine(self.abs(), other.abs(), gcd).fit()
    }

    pub(crate) fn lcm(self, other: Self) -> Result<Self> {
        let lcm = |a: BigInt, b: BigInt| if a.sign() == Sign::NoSign { a } else { &a * &b / gcd(a, b) };
        Wide::combine(self.abs(), other.abs(), lcm).fit()
    }

    /// The same value at the least scale that holds it.
    pub(crate) fn trimmed(mut self) -> Self {
        while self.scale > 0 && self.mantissa % 10 == 0 {
            self = Self { mantissa: self.mantissa / 10, scale: self.scale - 1 };
        }
        self
    }
}

fn gcd(mut a: BigInt, mut b: BigInt) -> BigInt {
    while b.sign() != Sign::NoSign {
        a %= &b;
        std::mem::swap(&mut a, &mut b);
    }
    a
}
