//! Renders simulated scenes as an annotated folder for `scripts/distill`.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Parser;
use pippin::camera::Intrinsics;
use pippin::sim::Scene;
use rayon::prelude::*;
use serde_json::{Map, Value, json};

/// Far from the seeds that people and tests type, so that those orchards are never trained on.
const TRAINING_SEED: u64 = 0x7261_696e_696e_6721;

/// Less of an apple than this is not labelled.
const MIN_VISIBLE_PIXELS: usize = 150;

#[derive(Parser)]
struct Args {
    folder: PathBuf,
    scenes: u64,
}

/// COCO's uncompressed run lengths, which go column by column.
fn run_lengths(pixels: &[usize], camera: &Intrinsics) -> Value {
    let (width, height) = (camera.width as usize, camera.height as usize);
    let mut by_column: Vec<_> = pixels.iter().map(|at| at % width * height + at / width).collect();
    by_column.sort_unstable();
    let (mut counts, mut end) = (Vec::new(), 0);
    for run in by_column.chunk_by(|a, b| a + 1 == *b) {
        counts.extend([run[0] - end, run.len()]);
        end = run[0] + run.len();
    }
    counts.push(width * height - end);
    json!({ "size": [height, width], "counts": counts })
}

/// Saves one scene's picture, and returns each apple's annotation and masks.
fn render(stop: u64, file: &Path) -> anyhow::Result<Vec<(Value, Value)>> {
    let scene = Scene::new(TRAINING_SEED, stop);
    let labels = scene.apples.iter().zip(scene.true_masks()).filter_map(|(apple, truth)| {
        let labelled = truth.visible.len() >= MIN_VISIBLE_PIXELS;
        let bbox = truth.bounds(&scene.camera).filter(|_| labelled)?.xywh();
        let mut mask = run_lengths(&truth.visible, &scene.camera);
        mask["whole"] = run_lengths(&truth.whole, &scene.camera);
        Some((
            json!({ "image_id": stop, "category_id": 1, "bbox": bbox, "ripe": apple.ripe }),
            mask,
        ))
    });
    let labels = labels.collect();
    scene.photograph(String::new()).colour.rgb().save(file)?;
    Ok(labels)
}

fn main() -> anyhow::Result<()> {
    let Args { folder, scenes } = Args::parse();
    fs::create_dir_all(folder.join("color"))?;
    let name = |stop: u64| format!("color/{stop}.png");
    let images: Value = (0..scenes).map(|id| json!({ "id": id, "file_name": name(id) })).collect();
    let rendered = (0..scenes).into_par_iter().map(|stop| render(stop, &folder.join(name(stop))));
    let labels = rendered.collect::<anyhow::Result<Vec<_>>>()?.into_iter().flatten();
    let (mut annotations, mut masks) = (Vec::new(), Map::new());
    for (id, (mut annotation, mask)) in labels.enumerate() {
        annotation["id"] = id.into();
        annotations.push(annotation);
        masks.insert(id.to_string(), mask);
    }
    let coco = json!({
        "info": { "exhaustive": true },
        "categories": [{ "id": 1, "name": "apple" }],
        "images": images,
        "annotations": annotations,
    });
    fs::write(folder.join("annotations.json"), coco.to_string())?;
    fs::write(folder.join("masks.json"), Value::from(masks).to_string())?;
    Ok(())
}
