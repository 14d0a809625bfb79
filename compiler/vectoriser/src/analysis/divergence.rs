//! Where the lanes that part at a branch go, and where they meet again.

use super::graph::Graph;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub struct Divergence {
    /// Lanes may leave the block by different edges.
    pub divergent_branch: Vec<bool>,
    /// The block may run with only some of the lanes of its parent.
    pub predicated: Vec<bool>,
    /// Lanes may arrive by different edges, or in different iterations of a loop.
    pub joins: Vec<bool>,
    /// The block heads a loop that lanes may leave at different times.
    pub divergent_loop: Vec<bool>,
}

/// A place where lanes wait: a block or, just after its last block, the back edge of a loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Stop {
    block: usize,
    back_to: Option<Reverse<usize>>,
}

impl Stop {
    fn at(block: usize) -> Self {
        Self {
            block,
            back_to: None,
        }
    }
}

/// The lanes that wait at a stop are named by the last place that they all passed.
type Frontier = BTreeMap<Stop, usize>;

impl Divergence {
    pub fn new(graph: &Graph<'_>) -> Self {
        let none = vec![false; graph.blocks.len()];
        Self {
            divergent_branch: none.clone(),
            predicated: none.clone(),
            joins: none.clone(),
            divergent_loop: none,
        }
    }

    /// Records that lanes part at the end of `origin`, and follows them until they have all met.
    pub fn split_at(&mut self, graph: &Graph<'_>, origin: usize) {
        self.divergent_branch[origin] = true;
        let mut frontier = Frontier::new();
        let unique = graph.blocks.len();
        for (edge, &target) in graph.successors[origin].iter().enumerate() {
            self.follow(
                graph,
                origin,
                (origin, target),
                unique + edge,
                &mut frontier,
            );
        }
        while let Some((stop, label)) = frontier.pop_first() {
            if frontier.is_empty() {
                break;
            }
            if let Some(Reverse(header)) = stop.back_to {
                // Some lanes go round again while others have left.
                self.divergent_loop[header] = true;
                for &exit in &graph.loop_headed_by(header).expect("a header").exits {
                    self.joins[exit] = true;
                    frontier.insert(Stop::at(exit), exit);
                }
                continue;
            }
            if graph.is_ancestor(graph.parent[stop.block], origin) {
                self.predicated[stop.block] = true;
            }
            for &target in &graph.successors[stop.block] {
                self.follow(graph, origin, (stop.block, target), label, &mut frontier);
            }
        }
    }

    fn follow(
        &mut self,
        graph: &Graph<'_>,
        origin: usize,
        (from, to): (usize, usize),
        label: usize,
        frontier: &mut Frontier,
    ) {
        if to <= from {
            let repeated = graph
                .loop_headed_by(to)
                .expect("a back edge leads to a header");
            if repeated.contains(origin) {
                frontier.insert(
                    Stop {
                        block: repeated.last,
                        back_to: Some(Reverse(to)),
                    },
                    label,
                );
            }
            return;
        }
        let waiting = frontier.entry(Stop::at(to)).or_insert(label);
        if *waiting != label {
            *waiting = to;
            self.joins[to] = true;
        }
    }

    /// Whether `block` always runs with every lane that entered the function.
    pub fn keeps_all_lanes(&self, graph: &Graph<'_>, block: usize) -> bool {
        let in_divergent_loop = graph
            .loops
            .iter()
            .any(|each| each.contains(block) && self.divergent_loop[each.header]);
        let mut ancestors =
            std::iter::successors(Some(block), |&each| (each > 0).then(|| graph.parent[each]));
        !in_divergent_loop && !ancestors.any(|each| self.predicated[each])
    }
}
