//! Finds the topics of one camera's colour, depth and calibrations, or says why it cannot.

use anyhow::{Context, Result, anyhow, bail};

use super::bag::Bag;
use super::sdk::SdkTopics;
use super::{Topics, decode};
use crate::ros::{CameraInfo, CompressedImage, Header, Image, Message, Record};

/// What `image_transport` adds to a topic.
const TRANSPORTS: [&str; 2] = ["/compressedDepth", "/compressed"];

/// Streams that can have the encoding of colour or of depth, and are neither.
const OTHER_STREAMS: [&str; 5] = ["infra", "infrared", "ir", "confidence", "disparity"];

pub struct Choice {
    pub colour: Pictures,
    pub depth: Option<Pictures>,
}

/// A topic of pictures, as its first message shows it.
#[derive(Clone)]
pub struct Pictures {
    pub topic: String,
    pub frame_id: String,
    pub is_depth: bool,
    /// The first message of its calibration's topic.
    pub info: Option<Record>,
    encoding: String,
    /// Why it cannot be read, if it cannot.
    fault: Option<String>,
}

impl Choice {
    pub fn make(bag: &Bag, options: &Topics) -> Result<Self> {
        let kinds = [Image::NAME, CompressedImage::NAME, CameraInfo::NAME];
        let mut topics: Vec<_> = bag.topics_of(&kinds).cloned().collect();
        topics
            .extend(bag.schemas.keys().filter_map(|topic| Some(SdkTopics::of(topic)?.intrinsics)));
        let (mut all, mut infos) = (Vec::new(), Vec::new());
        for record in bag.firsts(topics) {
            match record? {
                record if kinds[..2].contains(&record.schema_name.as_str()) => {
                    all.push(Pictures::of(&record))
                }
                record => infos.push(record),
            }
        }
        all.sort_by(|a, b| a.topic.cmp(&b.topic));
        if all.is_empty() {
            bail!(
                "it has no pictures: record the camera's {} or {} topics. It has {}",
                Image::NAME,
                CompressedImage::NAME,
                list(bag.schemas.iter().map(|(topic, schema)| format!("{topic} ({schema})")))
            );
        }

        let given_depth = options.depth_topic.as_deref();
        let depth = given_depth
            .filter(|&topic| topic != "none")
            .map(|topic| named(&all, topic, true))
            .transpose()?;
        let mut colour = match &options.color_topic {
            Some(topic) => named(&all, topic, false)?,
            None => best(&all, false, depth.as_ref())?,
        };
        let mut depth = match depth {
            None if given_depth.is_some() => return Ok(Self { colour, depth: None }),
            None => best(&all, true, Some(&colour))?,
            Some(depth) => depth,
        };
        colour.info = colour.find_info(&infos, options.color_info_topic.as_deref(), &depth)?;
        depth.info = depth.find_info(&infos, options.depth_info_topic.as_deref(), &colour)?;
        if colour.info.is_none() {
            return Err(colour.lacks_intrinsics());
        }
        // Unless it was asked for, colour's own is no evidence about depth.
        let shared = depth.info.as_ref().map(|info| &info.topic)
            == colour.info.as_ref().map(|info| &info.topic);
        depth.info.take_if(|_| shared && options.depth_info_topic.is_none());
        Ok(Self { colour, depth: Some(depth) })
    }
}

impl Pictures {
    fn of(record: &Record) -> Self {
        let encoding = decode::encoding(record).unwrap_or_default();
        let is_depth = decode::is_depth(&encoding);
        let fault =
            if is_depth { decode::depth(record, None).err() } else { decode::colour(record).err() };
        Self {
            topic: record.topic.clone(),
            frame_id: frame_id(record),
            is_depth,
            info: None,
            encoding,
            fault: fault.map(|cause| format!("{cause:#}")),
        }
    }

    /// The topic, less its transport.
    fn base(&self) -> &str {
        TRANSPORTS.iter().find_map(|ending| self.topic.strip_suffix(ending)).unwrap_or(&self.topic)
    }

    /// As `/camera/color` and `image_raw`.
    fn folder_and_name(&self) -> (&str, &str) {
        let path = self.base().trim_suffix("/data"); // as the SDK has it
        path.rsplit_once('/').unwrap_or(("", path))
    }

    /// Whether `word` is in the name, or is the folder's. A `depth_camera` gives colour too.
    fn is_called(&self, word: &str) -> bool {
        let (folder, name) = self.folder_and_name();
        let folder = folder.rsplit('/').next().unwrap_or_default();
        let mut words = name.split('_').chain([folder]);
        words.any(|said| {
            said.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit())
                .eq_ignore_ascii_case(word)
        })
    }

    /// RealSense's driver has called a D405's unrectified colour `image_rect_raw`.
    pub fn is_rectified(&self) -> bool {
        self.is_called("rect") && (self.is_depth || !self.is_called("raw"))
    }

    /// Whether the frames or the names say that this depth is seen from `colour`'s camera.
    pub fn shares_view_with(&self, colour: &Self) -> bool {
        let camera = self.folder_and_name().0.strip_suffix("aligned_depth_to_color");
        !self.frame_id.is_empty() && self.frame_id == colour.frame_id
            || camera.is_some_and(|camera| colour.folder_and_name().0 == format!("{camera}color"))
    }

    /// How surely the two are of one camera.
    fn kinship(&self, other: &Self) -> (usize, bool) {
        let shared = self.topic.split('/').zip(other.topic.split('/')).take_while(|(a, b)| a == b);
        (shared.count(), self.shares_view_with(other) || other.shares_view_with(self))
    }

    fn is_candidate(&self, depth: bool) -> bool {
        let says_depth = self.base().to_ascii_lowercase().contains("depth");
        let fits =
            if depth { says_depth || self.encoding != "mono16" } else { !self.is_called("depth") };
        self.is_depth == depth
            && fits
            && self.fault.is_none()
            && !OTHER_STREAMS.iter().any(|word| self.is_called(word))
    }

    /// Whether `other` shows the same, and has been through more.
    fn supersedes(&self, other: &Self) -> bool {
        let raw = |pictures: &Self| pictures.base() == pictures.topic;
        let rank = |pictures: &Self| (raw(pictures), pictures.topic.ends_with(TRANSPORTS[0]));
        let plain = |pictures: &Self| {
            pictures
                .folder_and_name()
                .1
                .replace("_rect", "")
                .replace("_raw", "")
                .replace("_color", "")
        };
        if self.base() == other.base() {
            return rank(self) > rank(other);
        }
        self.folder_and_name().0 == other.folder_and_name().0
            && plain(self) == plain(other)
            && !self.is_rectified()
            && other.is_rectified()
    }

    /// By its name, or else by its frame.
    fn find_info(
        &self,
        infos: &[Record],
        given: Option<&str>,
        other: &Self,
    ) -> Result<Option<Record>> {
        let on = |topic: &str| infos.iter().find(|info| info.topic == topic).cloned();
        let option = format!("{}-info-topic", option(self.is_depth));
        let topics = || list(infos.iter().map(|info| info.topic.clone()));
        if let Some(topic) = given {
            let missing =
                || format!("{option}: it has no CameraInfo on {topic}. It has {}", topics());
            return on(topic).with_context(missing).map(Some);
        } else if let Some(sdk) = SdkTopics::of(&self.topic) {
            return Ok(on(&sdk.intrinsics));
        }
        let is_others =
            |info: &Record| frame_id(info) == other.frame_id && other.frame_id != self.frame_id;
        let beside =
            [self.base(), self.folder_and_name().0].map(|name| on(&format!("{name}/camera_info")));
        if let Some(info) = beside.into_iter().flatten().find(|info| !is_others(info)) {
            return Ok(Some(info));
        }
        let others = format!("{}/camera_info", other.folder_and_name().0);
        let mut in_frame: Vec<_> =
            infos.iter().filter(|info| frame_id(info) == self.frame_id).collect();
        // Two pictures in one frame can have different lenses, unless depth was made to fit colour.
        in_frame.retain(|info| info.topic != others || self.is_depth || others.contains("aligned"));
        match in_frame[..] {
            [] => Ok(None),
            [info] => Ok(Some(info.clone())),
            _ => bail!(
                "{} could have any of these calibrations. Choose with {option}: {}",
                self.topic,
                topics()
            ),
        }
    }

    pub fn lacks_intrinsics(&self) -> anyhow::Error {
        anyhow!(
            "it has no intrinsics for {}: record {}/camera_info too, or name its topic with \
             {}-info-topic, or go without sizes by --depth-topic none",
            self.topic,
            self.folder_and_name().0,
            option(self.is_depth)
        )
    }

    fn describe(&self) -> String {
        format!("{} ({})", self.topic, self.fault.as_ref().unwrap_or(&self.encoding))
    }
}

fn frame_id(record: &Record) -> String {
    Header::decode(&record.data).map(|header| header.frame_id).unwrap_or_default()
}

fn option(depth: bool) -> &'static str {
    if depth { "--depth" } else { "--color" }
}

fn list(lines: impl Iterator<Item = String>) -> String {
    let lines: String =
        lines.map(|line| format!("\n  {}", line.replace(char::is_control, "?"))).collect();
    if lines.is_empty() { "none".into() } else { lines }
}

fn named(all: &[Pictures], topic: &str, depth: bool) -> Result<Pictures> {
    let option = option(depth);
    match all.iter().find(|pictures| pictures.topic == topic) {
        Some(found) if found.is_depth == depth && found.fault.is_none() => Ok(found.clone()),
        Some(found) if depth => {
            bail!(
                "{option}-topic: {} cannot be read as depth, which is 16UC1, mono16 or 32FC1",
                found.describe()
            )
        }
        Some(found) => bail!("{option}-topic: {} cannot be read as colour", found.describe()),
        None => bail!(
            "{option}-topic: it has no pictures on {topic}. It has {}",
            list(all.iter().map(Pictures::describe))
        ),
    }
}

/// The one stream of colour or of depth, or the one that goes best with `partner`.
fn best(all: &[Pictures], depth: bool, partner: Option<&Pictures>) -> Result<Pictures> {
    let candidates: Vec<_> = all.iter().filter(|pictures| pictures.is_candidate(depth)).collect();
    let kinship = |pictures: &Pictures| partner.map(|partner| pictures.kinship(partner));
    let beats = |a: &Pictures, b: &Pictures| {
        kinship(a) > kinship(b) || kinship(a) == kinship(b) && a.supersedes(b)
    };
    let left: Vec<_> =
        candidates.iter().filter(|b| !candidates.iter().any(|a| beats(a, b))).collect();
    let (kind, option) = (if depth { "depth" } else { "colour" }, option(depth));
    match left[..] {
        [&only] => Ok(only.clone()),
        [] => bail!(
            "it has no {kind} stream that can be read: record the camera's, or name it with \
             {option}-topic{}. Its pictures are {}",
            if depth { ", or go without sizes by --depth-topic none" } else { "" },
            list(all.iter().map(Pictures::describe))
        ),
        _ => bail!(
            "it has several {kind} streams. Choose one with {option}-topic: {}",
            list(left.iter().map(|pictures| pictures.describe()))
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is a topic, an encoding and a frame. Gives the topics of colour and depth.
    fn chosen(topics: &[&str]) -> Result<[String; 2]> {
        let pictures = |line: &&str| {
            let [topic, encoding, frame_id] =
                line.split(' ').map(String::from).collect::<Vec<_>>().try_into().unwrap();
            Pictures {
                topic,
                frame_id,
                is_depth: decode::is_depth(&encoding),
                info: None,
                encoding,
                fault: None,
            }
        };
        let all: Vec<_> = topics.iter().map(pictures).collect();
        let colour = best(&all, false, None)?;
        let depth = best(&all, true, Some(&colour))?;
        Ok([colour.topic, depth.topic])
    }

    #[test]
    fn of_all_that_a_driver_publishes_raw_colour_and_aligned_depth_are_chosen() {
        let realsense = [
            "/camera/camera/color/image_raw rgb8 color",
            "/camera/camera/aligned_depth_to_color/image_raw 16UC1 color",
            "/camera/camera/aligned_depth_to_color/image_raw/compressedDepth 16UC1 color",
            "/camera/camera/aligned_depth_to_infra1/image_raw 16UC1 infra1",
            "/camera/camera/color/image_raw/compressed rgb8 color",
            "/camera/camera/color/image_rect_color rgb8 color",
            "/camera/camera/depth/image_rect_raw 16UC1 depth",
            "/camera/camera/depth/colorized rgb8 depth",
            "/camera/camera/infra1/image_rect_raw rgb8 infra1",
        ];
        let viewer = [
            "/device_0/sensor_1/Color_0/image/data rgb8 Color",
            "/device_0/sensor_0/Depth_0/image/data mono16 Depth",
            "/device_0/sensor_0/Infrared_1/image/data/compressed 16UC1 Infrared1",
            "/device_0/sensor_0/Infrared_0/image/data rgb8 Infrared0",
        ];
        let gazebo =
            ["/depth_camera/image_raw rgb8 link", "/depth_camera/depth/image_raw 32FC1 link"];
        let zed = [
            "/zed/left/image_rect_color bgra8 left",
            "/zed/depth/depth_registered 32FC1 left",
            "/zed/confidence/confidence_map 32FC1 left",
        ];
        for topics in [&realsense[..], &viewer, &gazebo, &zed] {
            assert_eq!(
                chosen(topics).unwrap(),
                [0, 1].map(|first| topics[first].split(' ').next().unwrap())
            );
        }
    }

    #[test]
    fn no_camera_is_preferred_to_another() {
        let depth = "/front/depth 16UC1 front";
        for other in ["/rear/image_raw/compressed rgb8 rear", "/front/wide_rect rgb8 wide"] {
            let refusal = chosen(&["/front/image_raw rgb8 front", other, depth]).unwrap_err();
            assert!(refusal.to_string().contains("--color-topic"), "{refusal}");
        }
    }

    #[test]
    fn a_thermal_picture_is_not_taken_for_depth() {
        assert!(chosen(&["/camera/image rgb8 a", "/thermal/image mono16 a"]).is_err());
    }
}
