//! Hashes, and bytes as text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD_INDIFFERENT};

use itertools::Itertools;

use super::{Call, Scalar};
use crate::cast::struct_field;
use crate::compare::normalize_floats;
use crate::error::{Result, invalid, unsupported};
use crate::kernel::Kernel;
use crate::rows::{Row, retyped};
use crate::typed::Typed;
use crate::types::{self, BIGINT, BINARY, INT, STRING};

const SEED: u64 = 42;
const BASE64_LINE: usize = 76;

pub(super) const FUNCTIONS: &[Scalar] = &[
    ("md5", |call| call.per_row(&[BINARY], STRING, |row| Ok(digest::<md5::Md5>(row)))),
    ("sha sha1", |call| call.per_row(&[BINARY], STRING, |row| Ok(digest::<sha1::Sha1>(row)))),
    ("sha2", |call| {
        call.per_row(&[BINARY, INT], STRING, |row| {
            Ok(match row.int(1) {
                224 => Some(digest::<sha2::Sha224>(row)),
                0 | 256 => Some(digest::<sha2::Sha256>(row)),
                384 => Some(digest::<sha2::Sha384>(row)),
                512 => Some(digest::<sha2::Sha512>(row)),
                _ => None,
            })
        })
    }),
    ("crc32", |call| {
        call.per_row(&[BINARY], BIGINT, |row| Ok(i64::from(crc32fast::hash(row.bytes(0)))))
    }),
    ("hash", |call| hash_values(call, INT, |bytes, seed| murmur3(bytes, seed as u32).into())),
    ("xxhash64", |call| {
        hash_values(call, BIGINT, |bytes, seed| twox_hash::XxHash64::oneshot(seed, bytes))
    }),
    ("hex", |call| match call.type_of(0) {
        Utf8View | Binary => call.per_row(&[BINARY], STRING, |row| {
            Ok(format!("{:02X}", row.bytes(0).iter().format("")))
        }),
        _ => call.per_row(&[BIGINT], STRING, |row| Ok(format!("{:X}", row.long(0)))),
    }),
    ("unhex", |call| call.per_row(&[STRING], BINARY, |row| Ok(unhex(row.text(0))))),
    ("bin", |call| call.per_row(&[BIGINT], STRING, |row| Ok(format!("{:b}", row.long(0))))),
    ("base64", |call| {
        call.per_row(&[BINARY], STRING, |row| {
            Ok(row
                .bytes(0)
                .chunks(BASE64_LINE / 4 * 3)
                .map(|line| STANDARD.encode(line))
                .join("\r\n"))
        })
    }),
    ("unbase64", |call| {
        call.per_row(&[STRING], BINARY, |row| {
            let digits = row.text(0).replace(
                |digit: char| !digit.is_ascii_alphanumeric() && !"+/=".contains(digit),
                "",
            );
            STANDARD_NO_PAD_INDIFFERENT
                .decode(digits)
                .map_err(|_| invalid!("'{}' is not Base64", row.text(0)))
        })
    }),
    ("encode", |call| in_utf8(&call)?.coerce(&STRING)?.cast(&BINARY)),
    ("decode", |call| {
        let decode = Kernel::per_row("decode", STRING, |row| {
            String::from_utf8(row.bytes(0).to_vec())
                .map_err(|_| invalid!("decode: the bytes are not UTF-8"))
        });
        Ok(decode.call([in_utf8(&call)?.coerce(&BINARY)?]))
    }),
];

fn in_utf8(call: &Call) -> Result<Typed> {
    let [value, charset] = call.exactly()?;
    let charset = charset.constant_text("the character set")?;
    if charset.eq_ignore_ascii_case("UTF-8") {
        Ok(value)
    } else {
        Err(unsupported!("the character set {charset}"))
    }
}

/// An odd number of digits has a zero in front.
pub(crate) fn unhex(digits: &str) -> Option<Vec<u8>> {
    let nibbles: Vec<u32> =
        digits.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    Some(
        nibbles
            .rchunks(2)
            .rev()
            .map(|pair| pair.iter().fold(0, |byte, nibble| byte << 4 | *nibble as u8))
            .collect(),
    )
}

fn digest<D: sha2::Digest>(row: &Row) -> String {
    format!("{:02x}", D::digest(row.bytes(0)).iter().format(""))
}

type Hasher = fn(&[u8], u64) -> u64;

/// Each value is hashed with the hash so far as its seed, and a NULL leaves that as it is.
fn hash_values(call: Call, returns: arrow::datatypes::DataType, hasher: Hasher) -> Result<Typed> {
    let call = call.counted(1..)?;
    let is_unhashable = |part: &_| {
        matches!(
            part,
            Map(..)
                | Duration(_)
                | Time64(_)
                | Timestamp(arrow::datatypes::TimeUnit::Nanosecond, _)
        )
    };
    if let Some(value) =
        call.arguments.iter().find(|value| types::contains(&value.data_type, is_unhashable))
    {
        return Err(unsupported!("hashing {}", value.type_name()));
    }
    let kernel = Kernel::new(call.name, returns, move |batch| {
        let mut hashes = vec![SEED; batch.rows];
        for column in batch.columns()? {
            let feed = feeder(&normalize_floats(&column)?, hasher)?;
            hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = feed(row, *hash));
        }
        Ok(match batch.returns {
            Int32 => Arc::new(arrow::array::Int32Array::from_iter_values(
                hashes.into_iter().map(|hash| hash as i32),
            )),
            _ => Arc::new(arrow::array::Int64Array::from_iter_values(
                hashes.into_iter().map(|hash| hash as i64),
            )),
        })
    });
    Ok(kernel.infallible().call(call.arguments))
}

/// Takes the index of a value and the hash so far, and gives the next hash.
type Feeder = Box<dyn Fn(usize, u64) -> u64>;

fn feeder(values: &ArrayRef, hasher: Hasher) -> Result<Feeder> {
    let array = values.clone();
    let feed: Feeder = match values.data_type() {
        Null => Box::new(|_, hash| hash),
        Boolean | Int8 | Int16 => return feeder(&arrow::compute::cast(values, &Int32)?, hasher),
        Utf8View => {
            Box::new(move |row, hash| hasher(array.as_string_view().value(row).as_bytes(), hash))
        }
        Binary => Box::new(move |row, hash| hasher(array.as_binary::<i32>().value(row), hash)),
        Float32 => Box::new(move |row, hash| {
            hasher(&array.as_primitive::<Float32Type>().value(row).to_le_bytes(), hash)
        }),
        Float64 => Box::new(move |row, hash| {
            hasher(&array.as_primitive::<Float64Type>().value(row).to_le_bytes(), hash)
        }),
        &Decimal128(precision, _) => Box::new(move |row, hash| {
            let value = array.as_primitive::<Decimal128Type>().value(row);
            let spare_bytes = ((value ^ (value >> 127)).leading_zeros() as usize - 1) / 8;
            if precision <= 18 {
                hasher(&(value as i64).to_le_bytes(), hash)
            } else {
                hasher(&value.to_be_bytes()[spare_bytes..], hash)
            }
        }),
        List(_) => {
            let element = feeder(values.as_list::<i32>().values(), hasher)?;
            Box::new(move |row, hash| {
                let offsets = array.as_list::<i32>().offsets();
                (offsets[row]..offsets[row + 1])
                    .fold(hash, |hash, index| element(index as usize, hash))
            })
        }
        Struct(fields) => {
            let fields: Vec<_> = (0..fields.len())
                .map(|index| feeder(&struct_field(values.as_struct(), index)?, hasher))
                .try_collect()?;
            Box::new(move |row, hash| fields.iter().fold(hash, |hash, field| field(row, hash)))
        }
        Int64 | Timestamp(..) => {
            let longs =
                retyped(array, &Int64)?.as_primitive::<arrow::datatypes::Int64Type>().clone();
            Box::new(move |row, hash| hasher(&longs.value(row).to_le_bytes(), hash))
        }
        _ => {
            let ints =
                retyped(array, &Int32)?.as_primitive::<arrow::datatypes::Int32Type>().clone();
            Box::new(move |row, hash| hasher(&ints.value(row).to_le_bytes(), hash))
        }
    };
    let values = values.clone();
    Ok(Box::new(move |row, hash| if values.is_null(row) { hash } else { feed(row, hash) }))
}

/// Spark's Murmur3 is not the standard one: it mixes each trailing byte as a signed word.
fn murmur3(bytes: &[u8], seed: u32) -> u32 {
    let (words, tail) = bytes.as_chunks::<4>();
    let words = words
        .iter()
        .map(|word| u32::from_le_bytes(*word))
        .chain(tail.iter().map(|byte| *byte as i8 as u32));
    let mixed = words.fold(seed, |hash, word| {
        let word = word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        (hash ^ word).rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64)
    });
    let hash = mixed ^ bytes.len() as u32;
    let hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    hash ^ hash >> 16
}
