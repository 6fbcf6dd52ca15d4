//! Makes images fit to send to a model, so that no one image can break a conversation.
//!
//! - [`ImagePolicy`] holds the budgets. It [prepares](ImagePolicy::prepare) an attachment:
//!   upright, within budget and with no metadata, or else an [`ImageError`] that names the file.
//! - [`ImageFitter`] copies a history so that it fits a request. A bad image becomes a note, and
//!   so do the oldest ones once there are too many.
//! - With the `fetch` feature, `fetch::Fetcher` downloads images from public addresses only.
//!   Without it the crate needs no async runtime and no TLS.
//!
//! ```
//! use holdfast_image_policy::{ImageFitter, ImagePolicy, Item, Part, Role};
//!
//! let policy = ImagePolicy::default();
//!
//! // An attachment is refused while the user can still do something about it.
//! let error = policy.prepare("logo.png", b"<svg/>").unwrap_err();
//! assert_eq!(error.to_string(), "logo.png: SVG is not supported; use PNG, JPEG, WebP or GIF");
//!
//! // In a history the same image becomes a note, and the turn goes on.
//! let image = Part::Image { url: "data:image/png;base64,PHN2Zy8+".into(), detail: None };
//! let fitted = ImageFitter::new(policy).fit(&[Item::message(Role::User, &[image])]);
//! assert!(fitted.items[0].text().starts_with("[Image omitted: SVG is not supported"));
//! ```

mod error;
#[cfg(feature = "fetch")]
pub mod fetch;
mod history;
mod policy;
mod prepare;

pub use error::{ImageError, Problem};
pub use history::{Fitted, ImageFitter};
pub use holdfast_types::{Item, Locale, Part, Role};
pub use policy::{ImagePolicy, ImageSettings, SettingError};
pub use prepare::PreparedImage;
