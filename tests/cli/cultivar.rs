//! Ripeness from a few labels.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::bench::*;

/// A fruit's frame, box and ripeness.
type Label = (String, Value, bool);

/// As COCO.
fn labels<'a>(fruit: impl IntoIterator<Item = &'a Label>) -> String {
    let (mut images, mut annotations) = (std::collections::BTreeSet::new(), Vec::new());
    for (frame, bbox, ripe) in fruit {
        images.insert(frame);
        annotations.push(json!({"image_id": frame, "bbox": bbox, "category_id": u8::from(*ripe)}));
    }
    let images: Vec<_> = images
        .iter()
        .map(|frame| json!({"id": frame, "file_name": format!("{frame}.png")}))
        .collect();
    let categories = json!([{"id": 0, "name": "Unripe apple"}, {"id": 1, "name": "ripe"}]);
    json!({"images": images, "annotations": annotations, "categories": categories}).to_string()
}

/// Three trees of a cultivar that ripens from green to yellow, and the truth about each tree's fruit.
fn golden() -> (Bench, Vec<Vec<Label>>) {
    let bench = Bench::empty();
    for stop in 0..3 {
        let (scene, name) = (pippin::sim::Scene::new(11, stop), format!("tree{stop}"));
        let frame = scene.photograph(String::new());
        let mut picture: image::RgbImage =
            image::buffer::ConvertBuffer::convert(&frame.colour.rgb());
        picture.save(bench.path(&format!("red/color/{name}.png"))).unwrap();
        picture
            .pixels_mut()
            .for_each(|pixel| pixel[1] = pixel[1].max((0.95 * f32::from(pixel[0])) as u8));
        picture.save(bench.path(&format!("golden/color/{name}.png"))).unwrap();
    }
    let truth = |line: &Value| {
        let plain = fruits(line).iter().filter(|fruit| {
            fruit["visible"].as_f64() > Some(0.7) && fruit["reason"] != "not_apple"
        });
        let fact = |fruit: &Value| {
            (
                line["name"].as_str().unwrap().into(),
                fruit["box"].clone(),
                fruit["red_share"].as_f64() > Some(0.5),
            )
        };
        plain.map(fact).collect()
    };
    let truths = bench.frames("red").iter().map(truth).collect();
    (bench, truths)
}

/// The share of `truth` that is judged rightly.
fn accuracy(bench: &Bench, source: &str, truth: &[Label]) -> f64 {
    bench.write("test.json", labels(truth));
    let lines = bench.frames(&format!("{source} --detections test.json"));
    share(truth, |(frame, bbox, ripe)| {
        let line = lines.iter().find(|line| line["name"] == *frame).unwrap();
        fruit_at(line, &rect(bbox), 0.9).unwrap()["ripe"] == *ripe
    })
}

#[test]
fn yellow_fruit_is_ripe_with_a_profile_from_other_trees_and_its_recording_replays_without_the_file()
{
    let (bench, trees) = golden();
    bench.write("labels.json", labels(trees[..2].iter().flatten()));
    let fitted = bench.run("cultivar golden --labels labels.json --out golden.toml").succeeded();
    assert!(fitted.stdout.contains("cross-validated accuracy 100%"), "{}", fitted.stdout);
    assert!(accuracy(&bench, "golden", &trees[2]) < 0.7);
    assert_eq!(accuracy(&bench, "golden --cultivar golden.toml", &trees[2]), 1.0);

    bench.refuses(
        "cultivar golden --labels labels.json --out golden.toml",
        &["golden.toml", "exists"],
    );
    let then = bench.frames("golden --config golden.toml --record a.mcap");
    std::fs::remove_file(bench.path("golden.toml")).unwrap();
    assert_eq!(bench.frames("a.mcap --changes changes.jsonl"), then);
}

#[test]
fn fruit_in_a_grey_picture_waits_whatever_the_profile_unless_any_colour_is_to_be_picked() {
    let bench = Bench::with_frames(&["a"]);
    let picture = image::open(bench.path("frames/color/a.png")).unwrap().grayscale();
    // To this profile, whatever is not red is ripe.
    bench.write("green.toml", "[cultivar]\nweights = [0, -20, 0, 0]\nbias = 4");
    bench.write("any.toml", "[pick]\nmin_ripeness = 0");
    for grey in [picture.to_rgb8().into(), picture] {
        grey.save(bench.path("frames/color/a.png")).unwrap();
        for options in ["", "--cultivar green.toml"] {
            let lines = bench.frames(&format!("frames {options}"));
            let apples: Vec<_> =
                fruits(&lines[0]).iter().filter(|fruit| fruit["reason"] != "not_apple").collect();
            assert!(apples.len() > 3);
            for apple in apples {
                assert!(apple["decision"] == "wait" && apple["reason"] == "no_colour", "{apple}");
                assert!(["ripeness", "ripe", "red_share"].iter().all(|key| apple[key].is_null()));
            }
        }
    }
    let then = bench.frames("frames --config any.toml --record a.mcap");
    assert!(!to_pick(&then).is_empty() && bench.frames("a.mcap") == then);
}

#[test]
fn too_few_labels_or_labels_that_colour_does_not_explain_give_no_profile() {
    let (bench, trees) = golden();
    let fit = "cultivar golden --labels labels.json --out golden.toml";
    bench.write("labels.json", labels(&trees[0][..4]));
    bench.refuses(fit, &["labels.json", "at least 5 of each"]);
    let alternating: Vec<_> = trees
        .concat()
        .into_iter()
        .zip(0..)
        .map(|((frame, bbox, _), n)| (frame, bbox, n % 2 == 0))
        .collect();
    bench.write("labels.json", labels(&alternating));
    bench.refuses(fit, &["labels.json", "does not tell these fruit apart"]);
    assert!(!bench.path("golden.toml").exists());
    bench.write("plain.toml", "[pick]\nmin_visible = 0.5");
    bench.refuses("run golden --cultivar plain.toml", &["plain.toml", "no [cultivar]"]);
}

/// Fitted on one tree and judged on the other, by date: up to August is unripe, and October ripe.
#[test]
#[ignore = "needs the public data: run scripts/accuracy"]
fn public_data_twenty_labels_do_as_well_as_all_of_them() {
    let (bench, season) = (Bench::empty(), public_data().join("season"));
    let coco: Value =
        serde_json::from_slice(&std::fs::read(season.join("annotations.json")).unwrap()).unwrap();
    let (mut train, mut test) = (Vec::new(), Vec::new());
    for image in coco["images"].as_array().unwrap() {
        let (file, month) =
            (image["file_name"].as_str().unwrap(), &image["date_captured"].as_str().unwrap()[5..7]);
        let stem = std::path::Path::new(file).file_stem().unwrap().to_str().unwrap();
        let notes = coco["annotations"].as_array().unwrap().iter();
        let apples = notes.filter(|note| {
            note["image_id"] == image["id"] && note["category_id"] == 1 && month != "09"
        });
        let (tree, fruit) =
            if file.contains("_p1_") { ("p1", &mut train) } else { ("p2", &mut test) };
        fruit.extend(apples.map(|note| (stem.to_owned(), note["bbox"].clone(), month == "10")));
        if month != "09" {
            std::os::unix::fs::symlink(season.join(file), bench.path(&format!("{tree}/{file}")))
                .unwrap();
        }
    }
    let fitted = |name: &str, fruit: Vec<&Label>| {
        bench.write("labels.json", labels(fruit));
        bench.run(&format!("cultivar p1 --labels labels.json --out {name}.toml")).succeeded();
        accuracy(&bench, &format!("p2 --cultivar {name}.toml"), &test)
    };
    let all = fitted("all", train.iter().collect());
    let rng = &mut rand_pcg::Pcg32::seed_from_u64(0);
    let draws: Vec<f64> = (0..soak_size("PIPPIN_DRAWS", 2))
        .map(|draw| {
            let [ripe, unripe] = [true, false]
                .map(|kind| train.iter().filter(|fruit| fruit.2 == kind).collect::<Vec<_>>());
            fitted(
                &draw.to_string(),
                ripe.sample(rng, 10).chain(unripe.sample(rng, 10)).copied().collect(),
            )
        })
        .collect();
    println!(
        "cultivar profile, on {} fruit: {all:.3} from all {} labels, and from 20: {draws:.3?}",
        test.len(),
        train.len()
    );
    assert!(all > 0.97 && mean(draws) >= all - 0.02);
}
