//! What holds whether or not the build had Node.js. The browser tests in `web/` cover the files themselves.

use super::{Call, text};
use crate::support::Server;

#[tokio::test]
async fn the_root_is_the_console_or_says_how_to_get_it() {
    let server = Server::in_memory();
    let page = Call::get(&server, "/").anonymous().send().await;
    let module = Call::get(&server, "/tidewatch.js").anonymous().send().await;
    assert_eq!(page.status(), 200);
    assert!(page.headers()["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'"));
    assert_eq!(page.headers()["x-content-type-options"], "nosniff");
    let expected = if module.status() == 200 { "<title>Tidewatch</title>" } else { "install Node.js" };
    assert!(text(page).await.contains(expected));

    assert_eq!(Call::post(&server, "/", "").refusal().await, "405 08P01");
    for path in ["/nothing", "/assets/", "/assets/../index.html"] {
        assert_eq!(Call::get(&server, path).refusal().await, "404 08P01");
    }
}
