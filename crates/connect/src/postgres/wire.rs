//! The fields of PostgreSQL's messages.

use tidewatch_types::format::utf8;
use tidewatch_types::{Error, Result, SqlState};

/// The rest of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.bytes(N).map(|bytes| bytes.try_into().expect("it has that length"))
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Text that ends with NUL.
    pub fn name(&mut self) -> Result<&'a str> {
        let length = memchr::memchr(0, self.0).ok_or_else(malformed)?;
        utf8(&self.bytes(length + 1)?[..length])
    }

    /// Text after its length, or NULL.
    pub fn value(&mut self) -> Result<Option<&'a str>> {
        match self.u32()? {
            u32::MAX => Ok(None),
            length => utf8(self.bytes(length as usize)?).map(Some),
        }
    }
}

pub fn malformed() -> Error {
    Error::new(SqlState::PROTOCOL_VIOLATION, "PostgreSQL sent a message that was not expected")
}
