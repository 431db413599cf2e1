//! Finds a folder's colour pictures, depth pictures and intrinsics by their names, in any case.

use std::path::{Path, PathBuf};

use image::ImageFormat;

use super::pairing::{COLOUR_WORDS, words};
use crate::coco::ANNOTATIONS;
use crate::error::{BadInput, Blame};
use crate::files;

/// Groups of names. A later group counts only if the folder has none of an earlier one.
type Names = [&'static [&'static str]];

const COLOUR_FOLDERS: &Names =
    &[&["color"], &["colour", "rgb", "colors", "colours"], &["image", "images"]];
/// Beside one that says it is aligned, `depth/` is not.
const DEPTH_FOLDERS: &Names =
    &[&["aligned_depth", "depth_aligned", "aligned_depth_to_color"], &["depth"], &["depths"]];
/// `ost.yaml` is what ROS's calibrator writes, and `cam_K.txt` is a bare matrix.
const INTRINSIC_STEMS: [&str; 3] = ["camera", "ost", "cam_k"];
const INTRINSIC_ENDINGS: [&str; 4] = ["json", "yaml", "yml", "txt"];
/// What file managers, downloads and labelling tools leave beside pictures.
const SIDECARS: [&str; 13] = [
    "csv",
    "db",
    "identifier",
    "ini",
    "json",
    "jsonl",
    "log",
    "md",
    "txt",
    "xml",
    "xmp",
    "yaml",
    "yml",
];

pub struct Layout {
    pub colours: Vec<PathBuf>,
    /// Absent if the folder is not meant to have depth.
    pub depths: Option<Vec<PathBuf>>,
    pub intrinsic: Option<PathBuf>,
    /// The folders that hold the pictures, and the files that describe them.
    pub places: Vec<PathBuf>,
}

impl Layout {
    pub fn find(root: &Path) -> Result<Self, BadInput> {
        if !root.metadata().blame(root)?.is_dir() {
            return Err(BadInput::file(
                root,
                "not a folder of frames, nor a recording whose name ends in .bag, .mcap or .db3",
            ));
        }
        let entries = files::list(root)?;
        let colour = subfolder(&entries, COLOUR_FOLDERS)?.map(PathBuf::as_path);
        let depth = subfolder(&entries, DEPTH_FOLDERS)?.map(PathBuf::as_path);
        let (colours, beside) = match colour {
            Some(folder) => (pictures(folder)?, None),
            None => side_by_side(root, &entries)?,
        };
        if colours.is_empty() {
            return Err(BadInput::file(colour.unwrap_or(root), "there are no pictures in it"));
        }
        let depths = depth.map(pictures).transpose()?.or(beside);
        let intrinsic = intrinsic(&entries, depths.is_some())?.cloned();
        let mut places = vec![colour.unwrap_or(root).into(), root.join(ANNOTATIONS)];
        places.extend(depth.map(PathBuf::from).into_iter().chain(intrinsic.clone()));
        Ok(Self { colours, depths, intrinsic, places })
    }
}

pub fn has_colour_folder(root: &Path) -> bool {
    files::list(root).is_ok_and(|entries| !matches!(subfolder(&entries, COLOUR_FOLDERS), Ok(None)))
}

fn lowercase(part: Option<&std::ffi::OsStr>) -> String {
    part.unwrap_or_default().to_string_lossy().to_lowercase()
}

/// A broken link counts, so that it is an error and not a folder without depth.
fn subfolder<'a>(entries: &'a [PathBuf], names: &Names) -> Result<Option<&'a PathBuf>, BadInput> {
    best(entries, |entry| {
        let name = lowercase(entry.file_name());
        names.iter().position(|group| group.contains(&&*name)).filter(|_| !entry.is_file())
    })
}

fn intrinsic(entries: &[PathBuf], needed: bool) -> Result<Option<&PathBuf>, BadInput> {
    best(entries, |entry| {
        let (stem, ending) = (lowercase(entry.file_stem()), lowercase(entry.extension()));
        let mut words = stem.split(|letter: char| !letter.is_alphabetic());
        let is_infrared = words.any(|word| word == "ir" || word.starts_with("infra"));
        let is_named = stem.contains("intrinsic") || stem.contains("camera_info");
        match (&*stem, &*ending) {
            ("intrinsic", "json") => Some(0),
            // Aligned depth is seen through the colour camera's lens, and not its own.
            _ if stem.contains("depth")
                || is_infrared
                || !INTRINSIC_ENDINGS.contains(&&*ending) =>
            {
                None
            }
            _ if is_named && (needed || ending == "json") => Some(1),
            _ => (needed && INTRINSIC_STEMS.contains(&&*stem)).then_some(2),
        }
    })
}

/// The entry of the lowest rank. Between two of that rank it does not guess.
fn best(
    entries: &[PathBuf],
    rank: impl Fn(&Path) -> Option<usize>,
) -> Result<Option<&PathBuf>, BadInput> {
    let mut ranked: Vec<_> = entries.iter().filter_map(|path| Some((rank(path)?, path))).collect();
    ranked.sort();
    match ranked[..] {
        [(rank, one), (next, other), ..] if rank == next => Err(BadInput::file(
            one,
            format!("{} could be meant just as well: keep one", other.display()),
        )),
        _ => Ok(ranked.first().map(|&(_, path)| path)),
    }
}

fn pictures(folder: &Path) -> Result<Vec<PathBuf>, BadInput> {
    Ok(files::list(folder)?.into_iter().filter(|path| is_picture(path)).collect())
}

/// Any file that is not known to be something else counts, so that no frame is silently left out.
fn is_picture(path: &Path) -> bool {
    !SIDECARS.iter().any(|known| files::ends_in(path, known)) && !path.is_dir()
}

/// Such as `color_7.png` and `depth_7.png`, in one folder.
fn side_by_side(
    root: &Path,
    entries: &[PathBuf],
) -> Result<(Vec<PathBuf>, Option<Vec<PathBuf>>), BadInput> {
    if entries.iter().any(|path| lowercase(path.file_name()).ends_with("_depth.raw")) {
        return Err(BadInput::file(
            root,
            "these are the RealSense Viewer's snapshots, whose depth is not aligned to colour and \
             lacks the extrinsics to align it: record in the Viewer, and run that recording",
        ));
    }
    let has_word = |path: &Path, wanted: &[&str]| {
        words(&lowercase(path.file_stem())).any(|word| wanted.contains(&word))
    };
    let (depths, mut colours): (Vec<_>, Vec<_>) = (entries.iter().filter(|path| is_picture(path)))
        .cloned()
        .partition(|path| has_word(path, &["depth"]));
    // Beside `7_depth.png`, a plain `7.png` is its colour.
    let is_marked = |path: &PathBuf| has_word(path, &COLOUR_WORDS);
    colours.retain(|path| is_marked(path) || ImageFormat::from_path(path).is_ok());
    if colours.is_empty() || depths.is_empty() && !colours.iter().any(is_marked) {
        return Err(BadInput::file(
            root,
            "not a frame folder: it has no color/ in it, no pictures named as color_7.png, nor \
             any .mcap or .db3",
        ));
    }
    Ok((colours, (!depths.is_empty()).then_some(depths)))
}
