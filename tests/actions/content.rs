//! `content` and `elements` follow what is rendered.

use serde_json::json;

use crate::rig::{Rig, assert_has};

scenarios![
    markdown_keeps_the_structure,
    raised_and_lowered_text_stays_apart,
    links_are_what_a_click_opens,
    hidden_text_is_left_out,
    no_label_passes_for_the_place_of_a_frame,
    shadow_roots_and_slots_read_as_rendered,
    elements_tell_role_name_state_and_value,
    documents_that_are_not_html_can_be_read,
];

async fn markdown_keeps_the_structure(rig: &Rig) {
    rig.show(
        "<h1>A <br>title</h1><p>Some <b>bold </b>and <em>slanted</em>\n text,<br>a <code>`tick`</code>, snake_case and 2*3.</p>
        <ol start=3><li><p>Three</p><ul><li>Inner<li>Second</ul><li>Four</ol><blockquote><p>One</p><p>Two</p></blockquote>
        <pre><code class=language-rust>fn a() {\n\n    <b>b</b>(*c);\n}\n</code></pre><p># no heading</p><hr>
        <table><tr><th>Name<th>Rule<th>N<tr><td rowspan=2>a|b<td colspan=2><p>c</p><p>d</p><tr><td>e<td>1</table>
        <img alt=Logo src=data:,x><img src=/dot.png>",
    )
    .await;
    let expected = "# A title\n\nSome **bold** and *slanted* text,\na `` `tick` ``, snake_case and 2\\*3.\n\n\
        3. Three\n   - Inner\n   - Second\n4. Four\n\n> One\n>\n> Two\n\n```rust\nfn a() {\n\n    b(*c);\n}\n```\n\n\
        \\# no heading\n\n---\n\n| Name | Rule | N |\n| --- | --- | --- |\n| a\\|b | c d |  |\n|  | e | 1 |\n\n![Logo]()";
    assert_eq!(rig.content("markdown").await, expected);
    let part = |format| json!({"action": "content", "format": format, "selector": "tr"});
    assert_eq!(rig.value(part("text")).await["content"], "Name\tRule\tN");
    assert_eq!(rig.value(part("html")).await["content"], "<tr><th>Name</th><th>Rule</th><th>N</th></tr>");
    assert_has(rig.content("html").await, "<!DOCTYPE html><html><head>");
}

async fn raised_and_lowered_text_stays_apart(rig: &Rig) {
    rig.show("$8<sup>99</sup> H<sub>2</sub>O $5<span style=vertical-align:super>49</span><sup></sup>").await;
    for format in ["markdown", "text"] {
        assert_eq!(rig.content(format).await, "$8^99^ H~2~O $5^49^");
    }
}

async fn links_are_what_a_click_opens(rig: &Rig) {
    rig.put(
        "/deep/page",
        "<title>Links</title><base href=/base/dir/><a href='../x?y=1'>Up [1]</a><a href='a (b)'><h2>Card</h2>Text</a>",
    );
    rig.goto("/redirect?to=/deep/page").await;
    let (up, card) = (rig.site.url("/base/x?y=1"), rig.site.url("/base/dir/a%20%28b%29"));
    let content = format!("[Up \\[1\\]]({up})\n\n## [Card]({card})\n\n[Text]({card})");
    assert_eq!(
        rig.value(json!({"action": "content"})).await,
        json!({"content": content, "url": rig.site.url("/deep/page"), "title": "Links"})
    );
    assert_eq!(rig.click("text=Up").await["navigated"]["url"], up);
}

async fn hidden_text_is_left_out(rig: &Rig) {
    rig.show(
        "<style>.a { display:none } .b { visibility:hidden } .c { opacity:0 } .d { font-size:0 } .e { height:0; overflow:hidden }
        .f { position:absolute; left:-9999px } .g { position:absolute; clip:rect(0 0 0 0) } script { display:block }</style>
        <p class=a>no<p class=b>no <span style=visibility:visible>one</span><p class=c>no<p class=d>no<p class=e>no<p class=f>no<p class=g>no</p>
        <script>'no'</script><noscript>no</noscript><template>no</template><details><summary>two</summary>no</details>
        <dialog>no</dialog><iframe hidden srcdoc=no></iframe><svg><title>no</title><text y=20>three</text></svg><p hidden=until-found>no</p>
        <p style=position:absolute;opacity:0;transition:1s>no</p><p style=opacity:0;transition:1s>four</p>
        <div style=overflow:hidden><p style=position:fixed>five",
    )
    .await;
    for format in ["markdown", "text"] {
        assert_eq!(
            rig.content(format).await.split_whitespace().collect::<Vec<_>>(),
            ["one", "two", "three", "four", "five"]
        );
    }
}

async fn no_label_passes_for_the_place_of_a_frame(rig: &Rig) {
    rig.show("<input id=send type=submit><select><option id=size></select><iframe srcdoc=Inner></iframe>").await;
    rig.evaluate("send.value = 'a\\x007\\x00b'; size.label = 'c\\x00d'").await;
    assert_eq!(rig.content("text").await, "a7b cd\n\nInner");
}

async fn shadow_roots_and_slots_read_as_rendered(rig: &Rig) {
    rig.show(
        "<x-card><template shadowrootmode=open><h2><slot name=title>no</slot></h2>
        <x-body><template shadowrootmode=open><p>[<slot></slot>]</p></template><slot></slot></x-body><slot name=foot>Fallback</slot></template>Body<span slot=title>Title</span><span slot=nowhere>no</span></x-card>",
    )
    .await;
    assert_eq!(rig.content("markdown").await, "## Title\n\n[Body]\n\nFallback");
    assert_has(rig.content("html").await, "<template shadowrootmode=\"open\"><p>[");
}

async fn elements_tell_role_name_state_and_value(rig: &Rig) {
    rig.show(
        "<title>Form</title><p>Intro</p><a href=/cart?a=1>Cart</a><button disabled aria-label=Close>x</button>
        <label>Email <input type=email required value=a@b.test></label><input placeholder=Search autofocus><input type=hidden>
        <input type=checkbox id=terms checked hidden><label for=terms style=cursor:pointer>Terms</label>
        <select title=Size><option>S<option selected>L</select><details><summary>More</summary><button>no</button></details>
        <div style=cursor:pointer>A <b>card</b></div><div contenteditable aria-label=Note>Hi</div><button hidden>no</button>",
    )
    .await;
    rig.ok(json!({"action": "wait", "selector": ":focus"})).await;
    let value = rig.value(json!({"action": "elements"})).await;
    let lines: Vec<_> =
        value["elements"].as_str().unwrap().lines().map(|line| line.split_once(' ').unwrap().1).collect();
    let expected = [
        r#"link "Cart" href=/cart?a=1"#,
        r#"button "Close" disabled"#,
        r#"textbox "Email" type=email required value="a@b.test""#,
        r#"textbox "Search" focused"#,
        r#"checkbox "Terms" checked"#,
        r#"combobox "Size" value="L" options=["S","L"]"#,
        r#"button "More" collapsed"#,
        r#"clickable "A card""#,
        r#"textbox "Note" value="Hi""#,
    ];
    assert_eq!(lines, expected);
    assert_eq!((&value["count"], &value["title"]), (&json!(9), &json!("Form")));
    assert_has(value["text"].as_str().unwrap(), "Intro");
}

async fn documents_that_are_not_html_can_be_read(rig: &Rig) {
    for document in [
        "text/plain,Words",
        "application/json,[\"Words\"]",
        "text/xml,<a>Words</a>",
        "image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'><a href='x'><text y='20'>Words</text></a></svg>",
        "text/html,<frameset><frame src='data:text/html,Words'></frameset>",
    ] {
        rig.ok(json!({"action": "goto", "url": format!("data:{document}")})).await;
        for format in ["markdown", "text", "html"] {
            assert_has(rig.content(format).await, "Words");
        }
        rig.elements().await;
        rig.ok(json!({"action": "wait", "text": "Words"})).await;
    }
}
