use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::Known;

/// Keeps what is [`Known`] between runs, in one file for each backend and account.
///
/// Losing it costs nothing but a read of the catalog, so a file that cannot be read is empty.
#[derive(Debug, Clone)]
pub struct Cache(PathBuf);

impl Cache {
    /// The cache in `folder` for this backend and account.
    pub fn new(folder: &Path, base_url: &str, account_id: Option<&str>) -> Self {
        let key =
            [base_url.trim().trim_end_matches('/'), account_id.unwrap_or_default()].join("\n");
        let name: String = Sha256::digest(key)[..8].iter().map(|it| format!("{it:02x}")).collect();
        Self(folder.join(format!("account-{name}.v1.json")))
    }

    /// What was last saved.
    pub fn load(&self) -> Known {
        serde_json::from_slice(&fs::read(&self.0).unwrap_or_default()).unwrap_or_default()
    }

    /// Saves `known` over what is there, keeping any newer word of the quota.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, known: Known) -> io::Result<()> {
        let mut saved = self.load();
        saved.quota.merge(&known.quota);
        saved.catalog = known.catalog.or(saved.catalog);
        saved.limits = known.limits.or(saved.limits);
        let folder = self.0.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec(&saved)?)?;
        // Not synced, which would take longer than a short turn.
        file.persist(&self.0).map(drop).map_err(|refusal| refusal.error)
    }
}
