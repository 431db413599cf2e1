//! Whether a crop can tell how ripe its fruit is.

use super::Crop;

/// Of 255. A grey camera's channels differ by up to this much, once compressed or converted.
const GREY_SPREAD: u8 = 4;
/// With colour in fewer of its cells than one in this many, a patch is grey.
const CELLS_TO_A_COLOURED_ONE: usize = 20;

impl Crop {
    /// False where the picture is grey, black or white all round the fruit.
    pub fn has_colour(&self) -> bool {
        let is_coloured = |&&[r, g, b]: &&[u8; 3]| r.max(g).max(b) - r.min(g).min(b) > GREY_SPREAD;
        self.colour
            .iter()
            .filter(is_coloured)
            .nth(self.colour.len() / CELLS_TO_A_COLOURED_ONE)
            .is_some()
    }

    /// The segmenter answers even where there is no colour to judge by. A cultivar's profile then
    /// leaves no number.
    pub fn judged_ripeness(&self) -> Option<f32> {
        (self.has_colour() && !self.ripeness.is_nan()).then_some(self.ripeness)
    }
}
