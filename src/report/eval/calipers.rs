//! Caliper readings from a spreadsheet, joined to the annotations by fruit.

use std::collections::HashMap;
use std::path::Path;

use super::truth::{Truth, caliper_range_mm, fruit_name};
use crate::coco::frame_name;
use crate::error::{BadInput, Blame};
use crate::spreadsheet::{Names, Spreadsheet};

const FRUIT: Names = &["fruit_id", "annotation_id", "apple_id", "fruit", "apple", "tag", "id"];
const FRAME: Names = &["frame", "file_name", "filename", "image", "file"];
/// Each is a column of its own, and the largest reading counts.
const DIAMETERS: Names =
    &["diameter", "diameter_1", "diameter_2", "diameter_3", "diameter1", "diameter2", "diameter3"];

struct Reading {
    line: u64,
    diameter_mm: f64,
    used: bool,
}

/// By frame, which is empty for all of them, and by fruit.
type Readings = HashMap<(String, String), Reading>;

impl Truth {
    /// A reading in the spreadsheet replaces one in the annotations.
    pub fn read_calipers(&mut self, path: &Path) -> Result<(), BadInput> {
        self.join(&Spreadsheet::read(path, &[FRUIT, DIAMETERS])?).blame(path)
    }

    fn join(&mut self, sheet: &Spreadsheet) -> Result<(), String> {
        let by_annotation =
            sheet.column(&FRUIT[..1])?.is_none() && sheet.column(&FRUIT[1..2])?.is_some();
        let mut readings = self.readings(sheet)?;
        for (frame, image) in &mut self.images {
            for label in &mut image.labels {
                let fruit = if by_annotation { fruit_name(&label.id) } else { label.fruit.clone() };
                let Some(fruit) = fruit else { continue };
                // A reading for this frame wins over one for all frames.
                for key in [(String::new(), fruit.clone()), (frame.clone(), fruit)] {
                    if let Some(reading) = readings.get_mut(&key) {
                        (label.diameter_mm, reading.used) = (Some(reading.diameter_mm), true);
                    }
                }
            }
        }
        let unused: Vec<_> = readings.values().filter(|it| !it.used).map(|it| it.line).collect();
        if unused.len() == readings.len() {
            return Err("none of its readings is of an annotated fruit: give each annotation a fruit_id, or name the column annotation_id".into());
        }
        self.cautions.extend(unused.iter().min().map(|first| {
            format!(
                "{} caliper reading(s) are of no annotated fruit, the first on line {first}.",
                unused.len()
            )
        }));
        Ok(())
    }

    fn readings(&self, sheet: &Spreadsheet) -> Result<Readings, String> {
        let (fruit, frame) = (sheet.column(FRUIT)?.expect("it was required"), sheet.column(FRAME)?);
        let diameters = DIAMETERS.chunks(1).filter_map(|name| sheet.column(name).transpose());
        let diameters: Vec<_> = diameters.collect::<Result<_, _>>()?;
        let (mut readings, range) = (Readings::new(), caliper_range_mm());
        for row in &sheet.rows {
            let mut largest_mm = None::<f64>;
            for &column in &diameters {
                // No apple's size in another unit lies in the range, so a wrong guess is refused.
                let Some(mm) = sheet.millimetres(row, column, Some(1.0))? else { continue };
                if !range.contains(&mm) {
                    let why = format!(
                        "not {} to {} mm: name any other unit in the heading, as in \"diameter (cm)\"",
                        range.start(),
                        range.end()
                    );
                    return Err(sheet.fault(row, column, &why));
                }
                largest_mm = Some(largest_mm.map_or(mm, |other| other.max(mm)));
            }
            let Some(diameter_mm) = largest_mm else { continue };
            let name = fruit_name(row.text(fruit))
                .ok_or_else(|| sheet.fault(row, fruit, "so its diameter is of no fruit"))?;
            let frame = frame.map_or("", |column| row.text(column));
            let frame =
                if self.images.contains_key(frame) { frame.into() } else { frame_name(frame) };
            let reading = Reading { line: row.line, diameter_mm, used: false };
            let earlier = readings.insert((frame, name), reading);
            if let Some(Reading { line, .. }) = earlier.filter(|it| it.diameter_mm != diameter_mm) {
                let why = format!(
                    "which has another diameter on line {line}: keep one, or add a column \"frame\""
                );
                return Err(sheet.fault(row, fruit, &why));
            }
        }
        Ok(readings)
    }
}
