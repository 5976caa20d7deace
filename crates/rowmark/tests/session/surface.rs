//! The library's public surface is as recorded. `ROWMARK_UPDATE=1` records it anew.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use quote::{ToTokens, quote};
use syn::{Attribute, ImplItem, Item, Type, UseTree, Visibility};

/// The library's own files, and those of the inner crates from which it exports a type.
const SOURCES: [&str; 3] =
    ["src/*.rs", "../table/src/error.rs", "../sql/src/dialect/parameters.rs"];
const FROM_INNER_CRATES: [&str; 4] = ["ErrorKind", "Place", "Parameter", "Parameters"];

#[test]
fn the_surface_is_as_recorded() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut exported, mut lines) = (BTreeSet::new(), BTreeSet::new());
    for item in items_of(&root.join("src/lib.rs")) {
        match item {
            Item::Use(it) if is_public(&it.vis, &it.attrs) => add_names(&it.tree, &mut exported),
            Item::Mod(it) => assert!(!is_public(&it.vis, &it.attrs), "{} is public", it.ident),
            _ => {}
        }
    }
    for pattern in SOURCES {
        let is_exported = |name: &String| {
            exported.contains(name)
                && FROM_INNER_CRATES.contains(&name.as_str()) == pattern.starts_with("..")
        };
        for file in glob::glob(root.join(pattern).to_str().unwrap()).unwrap() {
            let described = items_of(&file.unwrap()).into_iter().filter_map(describe);
            for (name, facts) in described.filter(|(name, _)| is_exported(name)) {
                lines.extend(facts.iter().map(|fact| format!("{name}: {fact}\n")));
            }
        }
    }
    lines.extend(exported.iter().map(|name| format!("{name}\n")));

    let (record, text) = (root.join("../../tests/surfaces/rust.txt"), String::from_iter(lines));
    if std::env::var_os("ROWMARK_UPDATE").is_some() {
        fs::write(&record, &text).unwrap();
    }
    assert_eq!(text, fs::read_to_string(record).unwrap());
}

fn items_of(file: &Path) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items
}

fn is_public(visibility: &Visibility, attributes: &[Attribute]) -> bool {
    matches!(visibility, Visibility::Public(_))
        && !markers(attributes).any(|it| it == "doc (hidden)")
}

fn markers(attributes: &[Attribute]) -> impl Iterator<Item = String> {
    attributes.iter().map(|it| text(&it.meta)).filter(|it| !it.starts_with("doc ="))
}

fn text(tokens: impl ToTokens) -> String {
    tokens.to_token_stream().to_string()
}

fn add_names(tree: &UseTree, names: &mut BTreeSet<String>) {
    match tree {
        UseTree::Path(path) => add_names(&path.tree, names),
        UseTree::Group(group) => group.items.iter().for_each(|it| add_names(it, names)),
        other => drop(names.insert(text(other))),
    }
}

/// The name of the type that the item is about, and what a program can rely on.
fn describe(item: Item) -> Option<(String, Vec<String>)> {
    Some(match item {
        Item::Struct(it) if is_public(&it.vis, &it.attrs) => {
            let fields = it.fields.iter().filter(|field| is_public(&field.vis, &field.attrs));
            let fields = fields.map(|syn::Field { ident, ty, .. }| text(quote!(#ident: #ty)));
            (text(&it.ident), markers(&it.attrs).chain(fields).collect())
        }
        Item::Enum(it) if is_public(&it.vis, &it.attrs) => {
            let variants = it
                .variants
                .iter()
                .map(|syn::Variant { ident, fields, .. }| text(quote!(#ident #fields)));
            (text(&it.ident), markers(&it.attrs).chain(variants).collect())
        }
        Item::Impl(it) => {
            let Type::Path(name) = it.self_ty.as_ref() else { return None };
            let methods = it.items.iter().filter_map(|item| match item {
                ImplItem::Fn(method) if is_public(&method.vis, &method.attrs) => {
                    Some(text(&method.sig).replace(" ,)", ")"))
                }
                _ => None,
            });
            let implemented = it.trait_.iter().map(|(_, path, _)| format!("impl {}", text(path)));
            (text(name), implemented.chain(methods).collect())
        }
        _ => return None,
    })
}
