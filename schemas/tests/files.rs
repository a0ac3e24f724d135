use std::{collections::BTreeMap, fs, path::Path};

#[test]
fn the_schema_files_are_what_the_types_generate() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("json");
    let generated: BTreeMap<_, _> =
        drover_schemas::json_schemas().into_iter().map(|(name, schema)| (name, format!("{schema:#}\n"))).collect();
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        generated.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }
    let stored: BTreeMap<_, _> = fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap())
        .map(|entry| (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap()))
        .collect();
    let stale: Vec<_> =
        generated.keys().chain(stored.keys()).filter(|name| generated.get(*name) != stored.get(*name)).collect();
    assert!(stale.is_empty(), "{stale:?} are stale: run this test with UPDATE_SCHEMAS=1");
}
