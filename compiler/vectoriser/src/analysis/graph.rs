//! A function's control flow as arrays, with its loops and dominator tree.

use gantry_llvm::{Block, Error, Function, Result};
use std::collections::HashMap;

/// `__builtin_expect` gives 2000.
const RARE_RATIO: u64 = 1000;

/// A natural loop: the blocks from `header` to `last`.
pub struct Loop {
    pub header: usize,
    pub last: usize,
    /// The block with the back edge.
    pub latch: usize,
    /// The blocks outside that it branches to.
    pub exits: Vec<usize>,
}

impl Loop {
    pub fn contains(&self, block: usize) -> bool {
        (self.header..=self.last).contains(&block)
    }
}

/// Blocks are numbered so that only a loop's back edge goes backwards, and a loop has no gaps.
pub struct Graph<'c> {
    pub blocks: Vec<Block<'c>>,
    pub number: HashMap<Block<'c>, usize>,
    pub successors: Vec<Vec<usize>>,
    /// Outer loops come before those inside them.
    pub loops: Vec<Loop>,
    /// The immediate dominator, except that what follows a loop hangs from the loop's header.
    pub parent: Vec<usize>,
    pub children: Vec<Vec<usize>>,
}

impl<'c> Graph<'c> {
    pub fn new(function: Function<'c>) -> Result<Self> {
        let draft = Self::numbered(function.reverse_postorder());
        let nests = draft.loop_nests()?;
        let mut order: Vec<usize> = (0..nests.len()).collect();
        order.sort_by_cached_key(|&block| [nests[block].as_slice(), &[block]].concat());

        let mut graph = Self::numbered(order.iter().map(|&block| draft.blocks[block]).collect());
        for (header, &old) in order.iter().enumerate() {
            if nests[old].last() == Some(&old) {
                let size = order[header..]
                    .iter()
                    .take_while(|&&block| nests[block].contains(&old))
                    .count();
                graph.add_loop(header, header + size - 1);
            }
        }
        graph.hang_exits_from_headers();
        Ok(graph)
    }

    /// The edges and dominators of blocks that are already in a forward order.
    fn numbered(blocks: Vec<Block<'c>>) -> Self {
        let number: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| block.successors().iter().map(|next| number[next]).collect())
            .collect();
        let mut parent = vec![usize::MAX; blocks.len()];
        parent[0] = 0;
        for (block, targets) in successors.iter().enumerate() {
            for &target in targets.iter().filter(|&&target| target > block) {
                let (mut left, mut right) = (block, parent[target]);
                while right != usize::MAX && left != right {
                    if left > right {
                        left = parent[left];
                    } else {
                        right = parent[right];
                    }
                }
                parent[target] = left;
            }
        }
        let children = vec![Vec::new(); blocks.len()];
        Self {
            blocks,
            number,
            successors,
            loops: Vec::new(),
            parent,
            children,
        }
    }

    /// For each block, the headers of the loops around it, outermost first.
    fn loop_nests(&self) -> Result<Vec<Vec<usize>>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        for (block, targets) in self.successors.iter().enumerate() {
            targets
                .iter()
                .for_each(|&target| predecessors[target].push(block));
        }
        let mut nests = vec![Vec::new(); self.blocks.len()];
        for header in 0..self.blocks.len() {
            let mut pending: Vec<usize> = predecessors[header]
                .iter()
                .copied()
                .filter(|&from| from >= header)
                .collect();
            match pending[..] {
                [] => continue,
                [latch] if self.is_ancestor(header, latch) => nests[header].push(header),
                _ => return Err(Error("a loop has several entries or back edges".into())),
            }
            while let Some(block) = pending.pop() {
                if nests[block].last() != Some(&header) {
                    nests[block].push(header);
                    pending.extend(&predecessors[block]);
                }
            }
        }
        Ok(nests)
    }

    fn add_loop(&mut self, header: usize, last: usize) {
        let targets = self.successors[header..=last].iter().flatten().copied();
        let mut exits: Vec<usize> = targets
            .filter(|target| !(header..=last).contains(target))
            .collect();
        exits.sort_unstable();
        exits.dedup();
        let latch = (header..=last).find(|&block| self.successors[block].contains(&header));
        self.loops.push(Loop {
            header,
            last,
            latch: latch.expect("a loop has a back edge"),
            exits,
        });
    }

    fn hang_exits_from_headers(&mut self) {
        for block in 1..self.blocks.len() {
            let dominator = self.parent[block];
            let left = self
                .loops
                .iter()
                .find(|each| each.contains(dominator) && !each.contains(block));
            self.parent[block] = left.map_or(dominator, |each| each.header);
            self.children[self.parent[block]].push(block);
        }
    }

    /// Whether `block` is `ancestor` or hangs below it.
    pub fn is_ancestor(&self, ancestor: usize, mut block: usize) -> bool {
        while block > ancestor {
            block = self.parent[block];
        }
        block == ancestor
    }

    /// Whether the source says that the one edge to `block` is hardly ever taken.
    pub fn is_rare(&self, block: usize) -> bool {
        let [from] = self.blocks[block].predecessors()[..] else {
            return false;
        };
        let side = usize::from(from.successors()[0] != self.blocks[block]);
        let weights = from.terminator().and_then(|end| end.branch_weights());
        weights.is_some_and(|weights| weights[side].saturating_mul(RARE_RATIO) < weights[1 - side])
    }

    pub fn loop_headed_by(&self, block: usize) -> Option<&Loop> {
        let found = self.loops.binary_search_by_key(&block, |each| each.header);
        found.ok().map(|index| &self.loops[index])
    }
}
