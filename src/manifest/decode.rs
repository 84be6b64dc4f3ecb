//! Turns a file's bytes into UTF-8 text whose lines end in a line feed.

use std::io::Read;

use bytes::Bytes;
use flate2::read::MultiGzDecoder;

use super::error::Cause;

const GZIP: &[u8] = b"\x1F\x8B";
/// Signatures of files that people send in place of manifests: offset, bytes, name.
const ARCHIVES: &[(usize, &[u8], &str)] = &[
    (0, b"PK\x03\x04", "a zip archive"),
    (257, b"ustar\0", "a tar archive"),
    (257, b"ustar  \0", "a tar archive"),
    (0, b"\x28\xB5\x2F\xFD", "a zstd file"),
    (0, b"\xFD7zXZ\0", "an xz file"),
];

/// A cause, with the text that could be read before it.
pub struct Undecodable {
    pub cause: Cause,
    pub before: Option<Bytes>,
}

impl From<Cause> for Undecodable {
    fn from(cause: Cause) -> Self {
        Self { cause, before: None }
    }
}

/// Takes the size of the file from `bytes_left`. Ordinary UTF-8 is not copied.
pub fn decode(bytes: &Bytes, bytes_left: &mut usize) -> Result<Bytes, Undecodable> {
    let bytes =
        if bytes.starts_with(GZIP) { gunzip(bytes, *bytes_left).map_err(|_| Cause::Gzip)? } else { bytes.clone() };
    *bytes_left = bytes_left.checked_sub(bytes.len()).ok_or(Cause::TooManyBytes)?;
    let signed =
        |(offset, signature, _): &&(usize, &[u8], _)| bytes.get(*offset..).is_some_and(|b| b.starts_with(signature));
    if let Some((.., name)) = ARCHIVES.iter().find(signed) {
        return Err(Cause::Archive(name).into());
    }
    // Without a byte-order mark, the zeros beside the first ASCII characters give the encoding away.
    let bytes = match *bytes {
        [0xFF, 0xFE, 0, 0, ..] | [1..=255, 0, 0, 0, ..] => utf32(&bytes, u32::from_le_bytes)?,
        [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=255, ..] => utf32(&bytes, u32::from_be_bytes)?,
        [0xFF, 0xFE, ..] | [1..=255, 0, ..] => utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=255, ..] => utf16(&bytes, u16::from_be_bytes)?,
        _ => bytes,
    };
    let text = match std::str::from_utf8(&bytes) {
        Ok(text) if text.contains('\r') => Bytes::from(text.replace("\r\n", "\n").replace('\r', "\n")),
        Ok(_) => bytes,
        Err(error) => {
            return Err(Undecodable {
                cause: Cause::Encoding("UTF-8"),
                before: Some(bytes.slice(..error.valid_up_to())),
            });
        }
    };
    let is_control = |byte: u8| byte < b' ' && byte != b'\n' && byte != b'\t';
    // A scan that never stops early is vectorised, and many times faster than the search.
    if text.iter().fold(false, |found, byte| found | is_control(*byte))
        && let Some((offset, byte)) = text.iter().enumerate().find(|(_, byte)| is_control(**byte))
    {
        return Err(Undecodable { cause: Cause::Control(*byte), before: Some(text.slice(..offset)) });
    }
    Ok(text)
}

/// How much text a file holds. A gzip file ends with that number.
pub fn plain_size(bytes: &[u8]) -> usize {
    let stated = bytes.last_chunk().filter(|_| bytes.starts_with(GZIP)).map_or(0, |size| u32::from_le_bytes(*size));
    bytes.len().max(stated as usize)
}

/// Stops one byte past `limit`.
pub fn gunzip(bytes: &[u8], limit: usize) -> std::io::Result<Bytes> {
    let mut plain = Vec::new();
    MultiGzDecoder::new(bytes).take(limit as u64 + 1).read_to_end(&mut plain)?;
    plain.shrink_to_fit();
    Ok(plain.into())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Bytes, Undecodable> {
    let (units, rest) = bytes.as_chunks();
    collect(char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest, "UTF-16")
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> Result<Bytes, Undecodable> {
    let (units, rest) = bytes.as_chunks();
    collect(units.iter().copied().map(unit).map(char::from_u32), rest, "UTF-32")
}

fn collect(
    chars: impl Iterator<Item = Option<char>>,
    rest: &[u8],
    encoding: &'static str,
) -> Result<Bytes, Undecodable> {
    let mut text = String::new();
    for c in chars.chain(rest.first().map(|_| None)) {
        match c {
            Some(c) => text.push(c),
            None => return Err(Undecodable { cause: Cause::Encoding(encoding), before: Some(text.into()) }),
        }
    }
    Ok(text.into())
}
