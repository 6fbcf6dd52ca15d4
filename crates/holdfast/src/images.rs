//! The image step of a turn, which does nothing without the `images` feature.

use holdfast_types::{Failure, Item};

use crate::Config;

#[derive(Clone)]
pub(crate) struct Images {
    #[cfg(feature = "images")]
    fitter: std::sync::Arc<holdfast_image_policy::ImageFitter>,
}

#[cfg(feature = "images")]
impl Images {
    pub(crate) fn new(config: &Config) -> Result<Self, Failure> {
        let policy = (config.images.resolve())
            .map_err(|error| Failure::invalid_input(format!("in `images`, {error}")))?;
        Ok(Self { fitter: holdfast_image_policy::ImageFitter::new(policy).into() })
    }

    pub(crate) fn policy(&self) -> &holdfast_image_policy::ImagePolicy {
        self.fitter.policy()
    }

    /// Fits `items` to `budget`, and gives the budget to try if the request is still too large.
    pub(crate) async fn fit(
        &self,
        items: Vec<Item>,
        budget: Option<u64>,
    ) -> Result<(Vec<Item>, Option<u64>), Failure> {
        if items.iter().all(|item| item.sizes().images == 0) {
            return Ok((items, None));
        }
        let fitter = self.fitter.clone();
        let fit = move || fitter.fit_within(&items, budget.unwrap_or(u64::MAX));
        let fitted = (tokio::task::spawn_blocking(fit).await)
            .map_err(|_| Failure::new(holdfast_types::Cause::InvalidImage))?;
        tracing::debug!(fitted.image_bytes, fitted.shed, fitted.unusable, "fitted the images");
        Ok((fitted.items, fitted.tighter_budget))
    }
}

#[cfg(not(feature = "images"))]
impl Images {
    pub(crate) fn new(_: &Config) -> Result<Self, Failure> {
        Ok(Self {})
    }

    pub(crate) async fn fit(
        &self,
        items: Vec<Item>,
        _: Option<u64>,
    ) -> Result<(Vec<Item>, Option<u64>), Failure> {
        Ok((items, None))
    }
}
