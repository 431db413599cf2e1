//! Turns the bytes of a link, from either side or both, into lines for a person to read.

use std::fmt::Write;

use pippin_wire::*;

#[derive(Default)]
pub struct Transcript {
    /// No frame is a message of both sides, so each is tried as both.
    decoders: [Decoder; 2],
    last: [String; 2],
}

impl Transcript {
    /// The line for the frame that `byte` ends, and whether it only repeats that side's last.
    /// Clocks and tool points are left out, since they change all the time.
    pub fn push(&mut self, byte: u8) -> Option<(String, bool)> {
        let (side, line) = match (self.decoders[0].push(byte), self.decoders[1].push(byte)) {
            (Some(Ok(message)), _) => (0, format!("pippin      {}", of_pippin(&message))),
            (_, Some(Ok(message))) => (1, format!("controller  {}", of_controller(&message))),
            (Some(Err(why)), _) => return Some((format!("damaged     {why}"), false)),
            (None, _) => return None,
        };
        let repeats = std::mem::replace(&mut self.last[side], line.clone()) == line;
        Some((line, repeats))
    }
}

fn of_pippin(message: &ToController) -> String {
    let (kind, outlook, targets) = match message {
        ToController::Greeting { version, epoch } => {
            return format!("greeting: version {version}, epoch {:08x}", epoch.0);
        }
        ToController::Outlook(outlook) => ("", outlook, &[][..]),
        ToController::Live(outlook, targets) => ("LIVE ", outlook, &targets[..]),
        ToController::Rehearsal(outlook, targets) => ("rehearsal ", outlook, &targets[..]),
    };
    let Outlook { state, reason, pickable, waiting, .. } = outlook;
    let why = if *reason == Reason::None { String::new() } else { format!(" ({reason:?})") };
    let mut line = format!("{kind}{state:?}{why}: {pickable} pickable, {waiting} waiting");
    for Target { id, arm, centre: Point { x, y, z }, diameter_tenth_mm, .. } in targets {
        let diameter_mm = f32::from(*diameter_tenth_mm) / 10.0;
        let _ = write!(line, "; #{} for arm {arm}, {diameter_mm:.1} mm at {x} {y} {z}", id.0);
    }
    line
}

fn of_controller(message: &FromController) -> String {
    let status = match message {
        FromController::Welcome(Welcome { version, epoch, arms, wants_rehearsal }) => {
            let wants = if *wants_rehearsal { "rehearsal" } else { "LIVE targets" };
            return format!(
                "welcome: version {version}, epoch {:08x}, {arms} arm(s), wants {wants}",
                epoch.0
            );
        }
        FromController::Status(status) => status,
    };
    let epoch = status.epoch.map_or("not greeted".into(), |epoch| format!("epoch {:08x}", epoch.0));
    let base = if status.base_still { "still at" } else { "moving after" };
    let mut line =
        format!("{epoch}, {base} stop {}{}", status.stops, if status.hold { ", HOLD" } else { "" });
    for (number, ArmStatus { picking, last, .. }) in status.arms.iter().enumerate() {
        let doing = picking.map_or("idle".into(), |(id, _)| format!("picking #{}", id.0));
        let done = last.map(|(id, outcome)| format!(" (#{}: {outcome:?})", id.0));
        let _ = write!(line, "; arm {number} {doing}{}", done.unwrap_or_default());
    }
    line
}
