//! What to do about a fruit, and why.

use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Decision {
    Pick,
    /// As measured, it is not wanted.
    Leave,
    /// It could not be judged, and another look might settle it.
    Wait,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, Serialize, Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Ready,
    NotApple,
    Unripe,
    TooSmall,
    TooLarge,
    OutOfReach,
    Duplicate,
    Picked,
    GaveUp,
    Unconfirmed,
    NoColour,
    NoDepth,
    Occluded,
    Implausible,
    Uncertain,
    Blocked,
    Swaying,
    Picking,
}

impl Reason {
    pub fn decision(self) -> Decision {
        match self {
            Self::Ready => Decision::Pick,
            Self::NotApple
            | Self::Unripe
            | Self::TooSmall
            | Self::TooLarge
            | Self::OutOfReach
            | Self::Duplicate
            | Self::Picked
            | Self::GaveUp => Decision::Leave,
            Self::NoColour
            | Self::NoDepth
            | Self::Occluded
            | Self::Implausible
            | Self::Uncertain
            | Self::Unconfirmed
            | Self::Blocked
            | Self::Swaying
            | Self::Picking => Decision::Wait,
        }
    }

    /// As a person would write it.
    pub fn words(self) -> String {
        self.to_string().replace('_', " ")
    }
}
