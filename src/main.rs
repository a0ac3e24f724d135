//! The `drover` binary.

use drover_browser::jail;

fn main() {
    if std::env::args_os().nth(1).is_some_and(|word| word == jail::INIT_COMMAND) {
        jail::init();
    }
}
