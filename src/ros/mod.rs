//! ROS 2 messages, and the MCAP and SQLite files that hold them.

mod camera_info;
mod db3_file;
mod image;
mod mcap_file;
mod message;
mod text;
mod transform;

pub use camera_info::{CameraInfo, distortion};
pub use db3_file::Db3File;
pub use mcap_file::{MAX_RECORD_BYTES, McapFile, Record, Shelf, check_record_size};
pub use message::{Header, Message, Time};
pub use text::Text;
pub use transform::{Extrinsics, TFMessage, TransformStamped};

pub use self::image::{CompressedImage, FLOAT_UNIT_M, Image, depth_units};

/// The name of each topic's type, by the topic's.
pub type Schemas = std::collections::BTreeMap<String, String>;
