//! Arrow's values as text, and as JSON.

mod json;

use arrow::array::{Array, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use arrow::error::Result;
use arrow::util::display::{ArrayFormatter, FormatOptions};

pub use json::{objects as json_objects, values as json_values};

/// Appends the value in one row of an array.
pub type Cells<'a> = Box<dyn Fn(usize, &mut String) -> Result<()> + 'a>;

/// Values as Arrow displays them, except that infinity is spelt as in Spark.
pub fn plain<'a>(array: &'a dyn Array, options: &FormatOptions<'a>) -> Result<Cells<'a>> {
    let formatter = ArrayFormatter::try_new(array, options)?;
    let (is_float, options) = (array.data_type().is_floating(), options.clone());
    Ok(Box::new(move |row, out| {
        if let Err(error) = formatter.value(row).write(out) {
            out.push_str(&far_off_date(array, row, &options).ok_or(error)?);
        }
        if is_float && out.ends_with("inf") {
            out.replace_range(out.len() - "inf".len().., "Infinity");
        }
        Ok(())
    }))
}

/// Arrow's calendar ends before Spark's, and tables do use the last timestamp for "never". The
/// calendar repeats after 400 years, so such a date is displayed as a near one with another year.
fn far_off_date(array: &dyn Array, row: usize, options: &FormatOptions) -> Option<String> {
    const DAYS_IN_ERA: i64 = 146_097;
    let era = match array.data_type() {
        DataType::Date32 => DAYS_IN_ERA,
        DataType::Timestamp(TimeUnit::Microsecond, _) => DAYS_IN_ERA * 86_400_000_000,
        _ => return None,
    };
    let ticks =
        cast(&array.slice(row, 1), &DataType::Int64).ok()?.as_primitive::<Int64Type>().value(0);
    let near = cast(&Int64Array::from(vec![ticks.rem_euclid(era)]), array.data_type()).ok()?;
    let text = ArrayFormatter::try_new(&near, options).ok()?.value(0).try_to_string().ok()?;
    let (year, rest) = text.split_once('-')?;
    Some(format!("{:+}-{rest}", year.parse::<i64>().ok()? + 400 * ticks.div_euclid(era)))
}
