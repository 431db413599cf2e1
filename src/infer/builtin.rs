//! The pure Rust back end, `rten`.

use anyhow::{Context, Result};
use rten::{Model, ValueView};
use rten_tensor::Layout;

use super::{Network, Tensor};

pub fn load(onnx: &[u8]) -> Result<Box<dyn Network>> {
    Ok(Box::new(Model::load(onnx.to_vec())?))
}

impl Network for Model {
    fn run(&mut self, shape: [usize; 4], input: &[f32]) -> Result<Vec<Tensor>> {
        let id = *self.input_ids().first().context("the network takes no input")?;
        let inputs = vec![(id, ValueView::from_shape(shape, input)?.into())];
        let outputs = Model::run(self, inputs, self.output_ids(), None)?;
        let tensors = outputs.into_iter().map(|output| {
            let tensor = output.into_tensor::<f32>().context("an output is not 32-bit float")?;
            Ok(Tensor { shape: tensor.shape().to_vec(), values: tensor.into_data() })
        });
        tensors.collect()
    }
}
