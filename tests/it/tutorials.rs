//! The tutorials, followed from their own pages.

use crate::recipes::on_the_lab;
use crate::support::lab;
use crate::support::repository;
use crate::support::walkthrough::follow;

fn page(name: &str) -> String {
    std::fs::read_to_string(repository().join("docs/tutorials").join(name)).unwrap()
}

#[test]
#[ignore = "needs the lab"]
fn an_old_paper_gets_a_pinned_recipe() {
    assert!(follow(&page("old-paper.md"), "paper", "").len() >= 6);
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_publishes_its_base_images() {
    let registry = format!("{}/{}", lab::registry(), lab::unique("hpc"));
    let page = page("cluster.md").replace("registry.example/hpc", &registry);
    let printed = follow(&page, "images", &on_the_lab());
    // The matrix and the built image both give this warning, and the report has it once.
    let published = printed.iter().find(|it| it.contains(": published\n")).unwrap();
    assert_eq!(published.matches("warn minor-version-compat").count(), 1, "{published}");
}

mod large {
    use super::{follow, page};

    #[test]
    #[ignore = "needs the lab"]
    fn a_team_finds_the_vllm_that_runs_on_all_its_machines() {
        assert!(follow(&page("vllm.md"), "serve", "").len() >= 6);
    }
}
