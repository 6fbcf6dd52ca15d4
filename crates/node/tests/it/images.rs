use std::io::Cursor;
use std::net::IpAddr;
use std::sync::Arc;

use holdfast::Locale;
use holdfast::image_policy::ImagePolicy;
use holdfast::image_policy::fetch::{Connector, Fetcher, Pending, Resolver, Target};
use holdfast_node::dsh::fetch_image;
use image::{GrayImage, ImageFormat};

/// DSH's defaults.
const LIMITS: &str =
    r#"{"maxImageBytes":3670016,"maxImageDimension":2000,"maxImagePixels":40000000}"#;

/// Answers for the whole network, so that nothing is dialled.
struct Network(IpAddr, Vec<u8>);

impl Resolver for Network {
    fn resolve<'a>(&'a self, _: &'a str) -> Pending<'a, Vec<IpAddr>> {
        Box::pin(async { Ok(vec![self.0]) })
    }
}

impl Connector for Network {
    fn get<'a>(&'a self, _: &'a Target) -> Pending<'a, reqwest::Response> {
        let response = http::Response::builder().header("content-type", "image/png");
        Box::pin(async { Ok(response.body(self.1.clone()).unwrap().into()) })
    }
}

async fn fetch(address: [u8; 4], width: u32, height: u32) -> Result<(u32, u32), String> {
    let mut png = Cursor::new(Vec::new());
    GrayImage::new(width, height).write_to(&mut png, ImageFormat::Png).unwrap();
    let network = Arc::new(Network(address.into(), png.into_inner()));
    let fetcher = Fetcher::with_network(ImagePolicy::default(), network.clone(), network);
    let image = fetch_image(&fetcher, "https://images.test/a.png", LIMITS, Locale::English).await?;
    Ok((image.width(), image.height()))
}

#[tokio::test]
async fn a_remote_image_is_shrunk_to_what_the_attachment_store_takes() {
    assert_eq!(fetch([8, 8, 8, 8], 2000, 30).await, Ok((2000, 30)));
    for (width, height) in [(2001, 30), (3000, 101), (77, 9000), (2500, 1), (4001, 3)] {
        let (new_width, new_height) = fetch([8, 8, 8, 8], width, height).await.unwrap();
        assert!(
            (1000..=2000).contains(&new_width.max(new_height)),
            "{width}x{height}: {new_width}x{new_height}"
        );
    }
}

#[tokio::test]
async fn a_private_address_is_refused() {
    assert!(fetch([10, 0, 0, 1], 1, 1).await.unwrap_err().contains("10.0.0.1"));
}
