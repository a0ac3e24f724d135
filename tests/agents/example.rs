use drover_testkit::Fleet;

#[tokio::test]
async fn the_two_factor_example_goes_on_when_a_person_presses_done() {
    Fleet::start(&["--workers", "1"]).await.run_node_tests("tests/agents/two-factor.js").await;
}
