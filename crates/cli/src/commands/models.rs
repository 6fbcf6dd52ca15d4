use holdfast::route_adapter::Catalog;
use holdfast::{Client, Model};

use crate::account::{Account, unless_cancelled};
use crate::error::{Exit, Result};
use crate::terminal::{Label, locale, print, print_json, say};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// List hidden and disabled models too
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) async fn run(args: Args) -> Result<Exit> {
    let read = async |client: &Client| {
        let refreshed = unless_cancelled(async { Ok(client.refresh_catalog().await) }).await?;
        if let Err(failure) = refreshed {
            let date = Catalog::BUNDLED_ON;
            let shown = match client.known().catalog {
                Some(_) => {
                    locale().pick("This is the list last read", "以下是上次读取的列表").to_owned()
                }
                None => locale().pick(
                    format!("This is the built-in list of {date}"),
                    format!("以下是 {date} 的内置列表"),
                ),
            };
            say(Label::Warning, failure.message(locale()));
            say(Label::Note, shown);
        }
        Ok(client.profile())
    };
    let mut account = Account::open()?;
    // The selection may name a model that only the new catalog has.
    account.config.models.take_if(|_| args.all);
    let profile = account.with_client(read).await?;
    let models = match args.all {
        true => profile.catalog().models().iter().collect(),
        false => profile.listed_models(),
    };
    if args.json {
        print_json(&models)?;
    } else {
        draw(&models, &profile.resolve_model(None).slug)?;
    }
    Ok(Exit::Success)
}

fn draw(models: &[&Model], default: &str) -> Result<()> {
    let width = models.iter().map(|model| model.slug.len()).max().unwrap_or_default().min(64);
    for model in models {
        let window = model.context_window.map_or("?".to_owned(), |it| format!("{}k", it / 1000));
        let efforts: Vec<_> = model.efforts.iter().map(|effort| effort.as_str()).collect();
        let marks = [
            (model.slug == default, "  (default)"),
            (model.hidden, "  (hidden)"),
            (model.text_only, "  (text only)"),
        ];
        let marks: String = marks.iter().filter(|it| it.0).map(|it| it.1).collect();
        print(format_args!("{:width$}  {window:>6}  {}{marks}", model.slug, efforts.join(" ")))?;
    }
    Ok(())
}
