// Gives a few crates some work, for the comparison with GDB.
use indexmap::IndexMap;
use regex_lite::Regex;
use serde_json::{json, Value};

const STOCK: &str = r#"[
    {"code": "bolt-12", "count": 40, "price": 0.25, "tags": ["steel", "m\u00e9tric"]},
    {"code": "NUT-7", "count": -3, "price": 1.5e-2, "tags": [], "note": null},
    {"code": "gear-300", "count": 18446744073709551615, "price": 12.75, "spare": true}
]"#;

fn main() {
    let items: Vec<Value> = serde_json::from_str(STOCK).unwrap();
    let code = Regex::new(r"(?i)^(?P<kind>[a-z]+|\s{2,3})-(\d+?)\b$").unwrap();
    let mut worth: IndexMap<String, f64> = IndexMap::new();
    for round in 0..20 {
        for item in &items {
            let parts = code.captures(item["code"].as_str().unwrap()).unwrap();
            let price = item["price"].as_f64().unwrap() * parts[2].parse::<f64>().unwrap();
            *worth.entry(format!("{}{}", &parts["kind"], round % 7)).or_default() += price;
        }
    }
    worth.sort_keys();
    worth.shift_remove("bolt3");
    let report = json!({ "items": items, "worth": worth.into_iter().collect::<Vec<_>>() });
    let text = serde_json::to_string_pretty(&report).unwrap();
    println!("{}", Regex::new(r"\s+").unwrap().replace_all(&text, " "));
    println!("{}", serde_json::from_str::<Value>("{\"open\": [1, 2").unwrap_err());
}
