//! The values of a row as bytes to hash. Stored hashes depend on this, so it may never change.
//!
//! Equal values give equal bytes, also after their column is widened. Each starts with its kind.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::Digest;
use crate::{Result, exact_cast};

const NULL: u8 = 0;
const WHOLE: u8 = 1;
const FLOAT: u8 = 2;
const DECIMAL: u8 = 3;
const BYTES: u8 = 4;
const NESTED: u8 = 5;

/// A date can be widened to a timestamp.
const MICROS_PER_DAY: i128 = 86_400_000_000;

type Encoder = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync>;
type FloatEncoder = fn(f64, &mut Vec<u8>);

/// Some columns of a batch, ready to be hashed row by row.
pub struct RowKeys {
    columns: Vec<Encoder>,
    rows: usize,
}

impl RowKeys {
    pub fn new(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        Ok(Self { columns: encoders(columns, float)?, rows })
    }

    /// To tell whether a row has changed, and not for a key: -0.0 differs from 0.0.
    pub fn with_signed_zeros(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        Ok(Self { columns: encoders(columns, float_bits)?, rows })
    }

    pub fn digests(&self, hash: impl Fn(&[u8]) -> Digest) -> Vec<Digest> {
        let mut bytes = Vec::new();
        let digest = |row| {
            bytes.clear();
            self.columns.iter().for_each(|column| column(row, &mut bytes));
            hash(&bytes)
        };
        (0..self.rows).map(digest).collect()
    }
}

fn encoders(columns: &[ArrayRef], float: FloatEncoder) -> Result<Vec<Encoder>> {
    columns.iter().map(|column| encoder(column, float)).collect()
}

fn encoder(array: &ArrayRef, float: FloatEncoder) -> Result<Encoder> {
    let (nulls, value) = (array.logical_nulls(), value_encoder(array, float)?);
    let Some(nulls) = nulls else { return Ok(value) };
    Ok(Box::new(move |row, out| if nulls.is_null(row) { out.push(NULL) } else { value(row, out) }))
}

fn value_encoder(array: &ArrayRef, float: FloatEncoder) -> Result<Encoder> {
    use DataType::*;
    let list = |offsets: Vec<i32>, items: Encoder| -> Encoder {
        Box::new(move |row, out| {
            let range = offsets[row] as usize..offsets[row + 1] as usize;
            start(NESTED, range.len(), out);
            range.for_each(|item| items(item, out));
        })
    };
    Ok(match array.data_type() {
        Null => Box::new(|_, out| out.push(NULL)),
        Float32 | Float64 => {
            let floats = exact_cast(array, &Float64)?.as_primitive::<Float64Type>().clone();
            Box::new(move |row, out| float(floats.value(row), out))
        }
        &Decimal128(_, scale) => {
            let digits = array.as_primitive::<Decimal128Type>().clone();
            Box::new(move |row, out| decimal(digits.value(row), scale, out))
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            let plain = match array.data_type() {
                Utf8 | LargeUtf8 => exact_cast(array, &Utf8View)?,
                FixedSizeBinary(_) => exact_cast(array, &Binary)?,
                _ => array.clone(),
            };
            let bytes = exact_cast(&plain, &BinaryView)?.as_binary_view().clone();
            Box::new(move |row, out| {
                start(BYTES, bytes.value(row).len(), out);
                out.extend(bytes.value(row));
            })
        }
        Struct(_) => {
            let members = encoders(array.as_struct().columns(), float)?;
            Box::new(move |row, out| {
                start(NESTED, members.len(), out);
                members.iter().for_each(|member| member(row, out));
            })
        }
        List(_) => {
            let lists = array.as_list::<i32>();
            list(lists.offsets().to_vec(), encoder(lists.values(), float)?)
        }
        Map(..) => {
            let maps = array.as_map();
            let entries: ArrayRef = std::sync::Arc::new(maps.entries().clone());
            list(maps.offsets().to_vec(), encoder(&entries, float)?)
        }
        other => {
            let unit = if *other == Date32 { MICROS_PER_DAY } else { 1 };
            let wholes = exact_cast(array, &Int64)?.as_primitive::<Int64Type>().clone();
            Box::new(move |row, out| whole(i128::from(wholes.value(row)) * unit, out))
        }
    })
}

fn start(kind: u8, length: usize, out: &mut Vec<u8>) {
    out.push(kind);
    out.extend((length as u32).to_le_bytes());
}

fn whole(number: i128, out: &mut Vec<u8>) {
    out.push(WHOLE);
    out.extend(number.to_le_bytes());
}

fn float(number: f64, out: &mut Vec<u8>) {
    if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        return whole(number as i128, out);
    }
    float_bits(number, out);
}

fn float_bits(number: f64, out: &mut Vec<u8>) {
    out.push(FLOAT);
    out.extend(if number.is_nan() { f64::NAN } else { number }.to_le_bytes());
}

fn decimal(mut digits: i128, mut scale: i8, out: &mut Vec<u8>) {
    while scale > 0 && digits % 10 == 0 {
        (digits, scale) = (digits / 10, scale - 1);
    }
    if scale != 0 {
        out.extend([DECIMAL, scale.cast_unsigned()]);
    }
    whole(digits, out);
}
