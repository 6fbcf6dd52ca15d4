use std::sync::{Arc, PoisonError, RwLock};

use holdfast_types::Failure;

use crate::{Catalog, Profile, Settings};

/// Holds the current [`Profile`]. A change never reaches an operation that has begun.
#[derive(Debug)]
pub struct RouteAdapter(RwLock<Arc<Profile>>);

impl RouteAdapter {
    /// Starts with these settings.
    ///
    /// # Errors
    /// If the selection of models names one twice, or one that the catalog lacks.
    pub fn new(settings: Settings, catalog: Catalog) -> Result<Self, Failure> {
        settings.check(&catalog)?;
        Ok(Self(RwLock::new(Arc::new(Profile { settings, catalog }))))
    }

    /// The profile for one operation.
    pub fn profile(&self) -> Arc<Profile> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Changes the settings for later operations.
    ///
    /// # Errors
    /// As for [`new`](Self::new). The old settings then stay.
    pub fn configure(&self, settings: Settings) -> Result<(), Failure> {
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        settings.check(&current.catalog)?;
        Arc::make_mut(&mut current).settings = settings;
        Ok(())
    }

    /// Changes the catalog for later operations. A selected model that it lacks is not listed.
    pub fn set_catalog(&self, catalog: Catalog) {
        Arc::make_mut(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)).catalog =
            catalog;
    }
}
