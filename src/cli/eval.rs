//! `pippin eval`: holds Pippin against annotated frames, and writes a report.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressIterator};

use super::TERMINAL;
use super::options::{ModelOptions, Options};
use crate::backend::Workers;
use crate::coco::ANNOTATIONS;
use crate::config::Config;
use crate::daemon::Pipeline;
use crate::error::BadInput;
use crate::files::{Outlast, write_whole};
use crate::harvest::Harvest;
use crate::infer::Backend;
use crate::inputs::Inputs;
use crate::perceive::Finder;
use crate::report::eval::{self, Evaluation, Findings, Methods, Setup, Truth};
use crate::size::{Retain, Sizer};
use crate::source::{Extent, Source};

const FILES: [&str; 6] =
    ["eval.html", "eval.json", "detection.csv", "sizing.csv", "apples.csv", "results.json"];

#[derive(clap::Args)]
pub struct Args {
    /// A frame folder
    folder: PathBuf,
    /// The folder for eval.html, eval.json and the spreadsheets
    #[arg(long, value_name = "DIR", default_value = "pippin-eval")]
    report: PathBuf,
    /// The annotations [default: FOLDER/annotations.json]
    #[arg(long, value_name = "COCO.json")]
    labels: Option<PathBuf>,
    /// Caliper readings, in the columns fruit_id and diameter_mm
    #[arg(long, value_name = "FILE.csv")]
    calipers: Option<PathBuf>,
    /// A category that is apples, if its name does not say so; repeat it for each
    #[arg(long, value_name = "NAME")]
    apples: Vec<String>,
    /// Score these boxes in place of the detector's: a COCO data set, or a list of results
    #[arg(long, value_name = "COCO.json")]
    detections: Option<PathBuf>,
    #[command(flatten)]
    files: ModelOptions,
    /// What runs the networks [default: auto]
    #[arg(long)]
    backend: Option<Backend>,
    /// Score no box below this; published APs mostly use 0.05 [default: 0.3]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    min_score: Option<f32>,
    /// Smaller fruit is not due [default: 65]
    #[arg(long, value_name = "MM", allow_negative_numbers = true)]
    min_diameter: Option<f32>,
    /// Judge ripeness by this profile from `pippin cultivar`
    #[arg(long, value_name = "FILE.toml")]
    cultivar: Option<PathBuf>,
    /// Evaluate this sizer alone [default: all of them]
    #[arg(long, value_name = "NAME")]
    sizer: Option<Sizer>,
    /// Evaluate this retention alone [default: five of them]
    #[arg(long, value_name = "LO-HI")]
    retain: Option<Retain>,
}

pub fn run(args: Args) -> Result<()> {
    let Args {
        files, backend, min_score, min_diameter, cultivar, sizer, retain, detections, ..
    } = args;
    let options = Options {
        files,
        backend,
        min_score,
        min_diameter,
        cultivar,
        sizer,
        retain,
        detections,
        ..Options::default()
    };
    let config = options.amend(Config::default())?;
    let models = config.detect.load_models()?;
    let source = Source::open(args.folder.as_os_str(), Extent::default(), &Default::default())?;

    let labels = args.labels.unwrap_or_else(|| args.folder.join(ANNOTATIONS));
    if !labels.exists() {
        let why = "missing: put the frames' COCO annotations there, or name them with --labels";
        return Err(BadInput::file(&labels, why).into());
    }
    let mut truth = Truth::read(&labels, &args.apples)?;
    args.calipers.iter().try_for_each(|path| truth.read_calipers(path))?;
    let given =
        options.detections.as_ref().map(|path| truth.coco.read_results(path)).transpose()?;
    let calibration = config.arm.read_calibration()?;
    let arms = config.arm.arms(calibration.as_ref())?;

    let named =
        options.inputs().chain(&args.calipers).chain(&config.arm.calibration).chain([&labels]);
    let inputs = Inputs::new(named.chain(&source.paths).chain(&models.files));
    let paths = FILES.map(|name| args.report.join(name));
    paths.iter().try_for_each(|path| inputs.make_way(path))?;

    let workers = Workers::start(config.detect.backend, &models)?;
    let detector = options.detections.as_ref().or(config.detect.models.as_ref());
    let setup = Setup {
        folder: args.folder.display().to_string(),
        backend: workers.backend.to_string(),
        detector: detector.map(|path| path.display().to_string()),
        min_score: config.detect.min_score,
    };
    let finder = given.map_or(Finder::Detector, Finder::Given);
    let mut pipeline = Pipeline::new(&config, calibration, workers, finder, true);
    let mut harvest = Harvest::new(config.pick, arms);
    let methods = Methods::around(config.size, sizer.is_some(), retain.is_some());
    let mut evaluation = Evaluation::new(truth, methods, config.pick);
    let bar =
        TERMINAL.add(ProgressBar::with_draw_target(source.length, ProgressDrawTarget::hidden()));
    for frame in source.read_ahead().frames.progress_with(bar.with_finish(ProgressFinish::AndClear))
    {
        evaluation.add(frame?, &mut pipeline, &mut harvest)?;
    }
    if evaluation.is_empty() {
        let why = format!(
            "it lists no frame of {}: each file_name must have the stem of a picture there",
            setup.folder
        );
        return Err(BadInput::file(&labels, why).into());
    }
    write(&evaluation, &Findings::new(&evaluation, setup), &paths)
}

/// In the order of [`FILES`].
fn write(evaluation: &Evaluation, findings: &Findings, paths: &[PathBuf; 6]) -> Result<()> {
    let contents = [
        eval::page(findings, evaluation)?.into_bytes(),
        serde_json::to_vec_pretty(findings)?,
        eval::detection_sheet(findings)?,
        eval::sizing_sheet(findings)?,
        eval::fruit_sheet(evaluation)?,
        evaluation.results()?,
    ];
    for (path, contents) in paths.iter().zip(contents) {
        write_whole(path, Outlast::Kill, |file| Ok(file.write_all(&contents)?))?;
    }
    log::logger().flush();
    Ok(writeln!(io::stdout(), "{findings}see {}", paths[0].display())?)
}
