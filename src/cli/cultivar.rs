//! `pippin cultivar`: learns what ripe looks like from a few labelled fruit.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::options::ModelOptions;
use crate::backend::Workers;
use crate::coco::CocoBoxes;
use crate::error::{BadInput, Blame};
use crate::perceive::{Cultivar, Example, Skin};
use crate::source::{Extent, Source};

const MIN_OF_EACH: usize = 5;
/// Of each kind. Below this, the profile would pick too much that is unripe, or leave too much.
const MIN_RIGHT: f32 = 0.8;
const MAX_DOUBTS_LISTED: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// A frame folder from the robot's own camera, such as `pippin export` writes
    folder: PathBuf,
    /// Boxes of about 20 of its fruit, in the categories "ripe" and "unripe"
    #[arg(long, value_name = "COCO.json")]
    labels: PathBuf,
    /// The profile to write, for --cultivar; it must not exist
    #[arg(long, value_name = "FILE.toml")]
    out: PathBuf,
    #[command(flatten)]
    files: ModelOptions,
}

pub fn run(args: Args) -> Result<()> {
    if args.out.symlink_metadata().is_ok() {
        return Err(BadInput::file(&args.out, "it exists: choose another name").into());
    }
    let (examples, places): (Vec<Example>, Vec<String>) = gather(&args)?.into_iter().unzip();
    let of_kind =
        |ripe| (0..examples.len()).filter(|&index| examples[index].1 == ripe).collect::<Vec<_>>();
    let [ripe, unripe] = [true, false].map(of_kind);
    if ripe.len().min(unripe.len()) < MIN_OF_EACH {
        let why = format!(
            "{} of its boxes in {} are of the category \"ripe\" and {} of \"unripe\": label at least {MIN_OF_EACH} of each, and better 10",
            ripe.len(),
            args.folder.display(),
            unripe.len()
        );
        return Err(BadInput::file(&args.labels, why).into());
    }

    let right = Cultivar::cross_validate(&examples);
    for index in (0..examples.len()).filter(|&index| !right[index]).take(MAX_DOUBTS_LISTED) {
        log::info!(
            "{} does not look {}",
            places[index],
            if examples[index].1 { "ripe" } else { "unripe" }
        );
    }
    let [ripe, unripe] =
        [ripe, unripe].map(|kind| (kind.iter().filter(|&&index| right[index]).count(), kind.len()));
    let accuracy = 100.0 * (ripe.0 + unripe.0) as f32 / examples.len() as f32;
    let verdict = format!(
        "cross-validated accuracy {accuracy:.0}%: {} of {} ripe, {} of {} unripe",
        ripe.0, ripe.1, unripe.0, unripe.1
    );
    if [ripe, unripe].iter().any(|&(right, all)| (right as f32) < MIN_RIGHT * all as f32) {
        let why = format!(
            "colour does not tell these fruit apart ({verdict}): check the labels, and fix camera.white_balance_k"
        );
        return Err(BadInput::file(&args.labels, why).into());
    }
    let profile = toml::to_string(&Cultivar::fit(&examples))?;
    let mut file = File::create_new(&args.out).blame(&args.out)?;
    write!(file, "\n# From `pippin cultivar`, with a {verdict}\n[cultivar]\n{profile}")?;
    Ok(writeln!(io::stdout(), "{verdict}\nwritten to {}", args.out.display())?)
}

/// Each with where it is, in words.
fn gather(Args { folder, labels, files, .. }: &Args) -> Result<Vec<(Example, String)>> {
    let of_kind =
        |ripe| CocoBoxes::read(labels).map(|all| (ripe, all.only(|it| it.ripe() == Some(ripe))));
    let kinds = [of_kind(true)?, of_kind(false)?];
    let detect = files.settings()?.detect;
    let source = Source::open(folder.as_os_str(), Extent::default(), &Default::default())?;
    let mut eyes = Workers::start(detect.backend, &detect.load_models()?)?.eyes;
    let mut examples = Vec::new();
    for frame in source.read_ahead().frames {
        let frame = frame?;
        for (ripe, boxes) in kinds.iter().filter(|(_, boxes)| boxes.has_any_in(&frame)) {
            eyes.take(&frame)?;
            for crop in eyes.segment(&frame, &boxes.of(&frame, 0.0)?)? {
                let at = crop.detection.bounds.centre();
                let place = format!("the fruit at {:.0}, {:.0} in {:?}", at.x, at.y, frame.name);
                match Skin::of(&crop) {
                    Some(skin) => examples.push(((skin, *ripe), place)),
                    None => log::warn!("{place} shows too little colour, and is left out"),
                }
            }
        }
    }
    Ok(examples)
}
