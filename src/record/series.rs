//! The files of one `--record`: `NAME.mcap`, `NAME.0001.mcap` and so on.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::files;

pub struct Series {
    folder: PathBuf,
    stem: OsString,
    extension: OsString,
}

impl Series {
    /// The one that begins with `first`.
    pub fn new(first: &Path) -> Self {
        let folder = files::folder_of(first);
        let [stem, extension] =
            [first.file_stem(), first.extension()].map(|part| part.unwrap_or_default().into());
        Self { folder: folder.into(), stem, extension }
    }

    /// The files that would have been written after `member`, oldest first.
    pub fn after(member: &Path) -> io::Result<Vec<PathBuf>> {
        let first =
            member.with_extension("").with_extension(member.extension().unwrap_or_default());
        let within = Self::new(&first);
        let (series, number) = match within.number_of(member) {
            Some(number) => (within, number),
            None => (Self::new(member), 0),
        };
        Ok(series
            .members()?
            .into_iter()
            .filter(|later| later.0 > number)
            .map(|later| later.1)
            .collect())
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// With their numbers, oldest first.
    pub fn members(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let mut members = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            members.extend(self.number_of(&path).map(|number| (number, path)));
        }
        members.sort();
        Ok(members)
    }

    /// It never takes the place of another file. It is locked for as long as it is open.
    pub fn create_next(&self) -> io::Result<(PathBuf, File)> {
        let path = self
            .folder
            .join(self.name(self.members()?.last().map_or(0, |last| last.0.saturating_add(1))));
        let file = File::create_new(&path)?;
        let _ = file.try_lock(); // not every file system has locks
        Ok((path, file))
    }

    fn name(&self, number: u64) -> OsString {
        let middle = if number == 0 { ".".into() } else { format!(".{number:04}.") };
        [self.stem.as_os_str(), middle.as_ref(), &self.extension].into_iter().collect()
    }

    fn number_of(&self, path: &Path) -> Option<u64> {
        let digits = Path::new(path.file_stem()?)
            .extension()
            .and_then(|digits| digits.to_str()?.parse().ok());
        [Some(0), digits]
            .into_iter()
            .flatten()
            .find(|&number| path.file_name() == Some(&self.name(number)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_go_on_from_the_highest_and_lookalikes_are_not_members() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in [
            "row.3.0007.mcap",
            "row.3.12345.mcap",
            "row.3.7.mcap",
            "row.0099999.mcap",
            "row.3.99999.mcap.bak",
        ] {
            fs::write(path(name), "").unwrap();
        }
        let series = Series::new(&path("row.3.mcap"));
        assert_eq!(series.create_next().unwrap().0, path("row.3.12346.mcap"));
        let later = ["row.3.0007.mcap", "row.3.12345.mcap", "row.3.12346.mcap"].map(path);
        assert_eq!(Series::after(&path("row.3.mcap")).unwrap(), later);
        assert_eq!(Series::after(&later[0]).unwrap(), later[1..]);
    }
}
