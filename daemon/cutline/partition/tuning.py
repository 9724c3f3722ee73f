"""The values that trade quality against time, by phase. None of them decides what is valid.

Work is counted in links visited, roughly, and never in seconds. An item is a vertex or a link.
"""

from typing import NamedTuple


class Work(NamedTuple):
    standard: int = 250_000_000  # of a one-off partition at effort 1: about two seconds
    least_per_item: int = 200  # so that a huge graph still gets a few cycles
    most_per_item: int = 100_000  # a tiny graph is solved long before this
    plan_per_item: int = 300  # for a plan whose request names no budget
    # Where balance and a rule cannot both hold, the limits are raised by each of these in turn.
    slacks: tuple[float, ...] = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)
    loosened: float = 0.25  # the share of the standard work that each such try gets
    price_tries: int = 4  # when the moves are limited; each gets that share too


class Coarsening(NamedTuple):
    passes: int = 3  # of label propagation; later ones change few labels
    gather_above: float = 0.65  # a level that keeps more of its vertices also joins its singletons
    stop_above: float = 0.9  # a level that keeps more is not worth building
    largest_group: int = 64  # whose members are counted before each merge, which costs its size


class Initial(NamedTuple):
    metis_links: int = 100_000  # larger graphs are coarsened before METIS sees them
    metis_work: int = 40  # what METIS is charged for each end of a link
    relabel_work: int = 20_000_000  # for swapping whole parts, which is quadratic in their number


class Refinement(NamedTuple):
    few_parts: int = 16  # up to here, objectives that favour distant parts rate them all
    menders: int = 8  # parts rated for a member that breaks a rule, besides those near it
    mender_tries: int = 64  # parts looked at to find those; the next search goes on from there
    mender_tries_in_sweep: int = 12  # of annealing, where many rules are broken on purpose
    most_sweeps: int = 64  # of annealing on one level; past this, another cycle gains more
    reach: float = 5.0  # a loss of this many temperatures is as good as never accepted
    fm_passes: int = 4  # each starts only from around the gains of the last
    fm_degree: int = 48  # a vertex that costs more to rate only ever starts an FM search
    swap_work: int = 2_000_000  # for a tight packing, which may have no solution at all


class Evolution(NamedTuple):
    """No one cycle suits meshes, circuits and social graphs alike, so each draws its options."""

    one_cycle_below: int = 100  # work for each item; less buys a single cycle
    population_above: int = 2500  # work for each item; more buys a population
    work_per_sweep: int = 20  # for each item; this leaves time for several cycles
    population: int = 24  # at most; it shrinks to one as the work runs out
    founding: float = 0.3  # the share of the work that goes to the first population
    temperatures: tuple[float, ...] = (0.1, 0.2, 0.35)  # over the norm of a vertex's links
    stiffnesses: tuple[float, ...] = (0.2, 0.7)  # how fast penalties answer an overflow
    grains: tuple[int, ...] = (3, 8, 20)  # a part's share, over the largest cluster
    gradual_odds: int = 3  # one cycle in so many coarsens by pairs, or by small steps
    regroup_odds: int = 4  # one cycle in so many lets clusters span parts
    task_depth: int = 30  # about the work of one task for each item, besides its annealing
    sweep_depth: int = 5  # and what each sweep adds to that
    parallel_above: int = 10_000_000  # less work goes to one task at a time
    fork_above: int = 30_000_000  # less does not repay forking a large process; changes no answer
    least_rounds: int = 3  # tasks that build on each other, before more run at once
    widest: int = 16  # tasks at once


class Sharding(NamedTuple):
    """Partitioning on a cluster."""

    shard_links: int = 2_500_000  # a task over so many takes some 200 MB
    most_shards: int = 256  # by default; the scheduler has a task for each shard of each piece
    waves: int = 4  # of shards, in a sweep; more converge sooner, and leave more workers idle
    passes: int = 5  # of label propagation
    settled: float = 0.05  # a pass that moves fewer of the vertices is the last
    grain: float = 64.0  # a part's share, over the largest cluster
    core: float = 0.25  # the share of the vertices, by degree, that are clustered apart
    core_links: float = 0.6  # if they have this share of the links' ends
    coarse_links: int = 300_000  # the most that the driver gathers
    coarse_degree: int = 10  # or so many for each cluster, if that is more
    coarse_effort: float = 0.4  # of the one-machine refiner, in each cycle
    work: int = 40_000_000  # links swept in refinement at effort 1, which buys sweeps, then cycles
    least_links: int = 500_000  # a sweep over fewer takes as long, for the latency of its tasks
    least_sweeps: int = 3
    most_sweeps: int = 24
    heat: float = 0.25
    stiffness: float = 0.02
    descents: int = 12  # rounds in which scarce moves are spent
    cluster_moves: tuple[float, ...] = (0.0, 0.8)  # the shares of those that are tried on clusters


class MoveOrder(NamedTuple):
    groups: int = 256  # in a plan, roughly: each costs the engine a little besides its moves
    backlog: int = 2  # a plan of more than so many times its aim fills each round


class MaxCut(NamedTuple):
    """Temperatures are relative to the norm of a vertex's links."""

    work_per_second: float = 1e9  # of a current core; turns a time limit into work
    work_per_item: int = 3000  # for a live plan, where conflicts count as items too
    least_work: int = 300_000  # so that a small live graph is solved outright
    plenty: float = 3e4  # annealing n vertices for more than this times n squared finds no more
    price_raises: int = 2  # towards a plan's aim; each costs a whole search
    least_price: float = 1e-7  # over the mean weight: nothing moves for no gain
    least_gain: float = 1e-10  # over the norm: running sums drift further than a single one
    exact_vertices: int = 64  # no larger graph is proven in time

    # In two parts
    flip_hot: float = 0.34  # hotter, a cut is as good as random
    cold: float = 0.05  # colder, nothing moves
    reheats: tuple[float, ...] = (0.11, 0.15, 0.19, 0.23)  # a child loses its seams, not its shape
    population: int = 24
    parents: int = 4  # more of them agree on smaller regions
    founding: float = 0.3  # the share of the work that goes to the first population
    duplicate_within: float = 0.03  # cuts that differ in fewer of their vertices count as one

    # In more parts
    recolour_hot: float = 0.28
    longest_chain: int = 256  # a longer Kempe chain costs much, and is seldom accepted
    descent_targets: int = 16  # tried for a vertex with no violation
    colouring_links: int = 2_000_000  # beyond, colouring would only repeat the annealer's descent
    dsatur_work: int = 900  # for each neighbour, since that search is interpreted
    dsatur_allowance: float = 2e6  # a host-sized graph gets a few passes even with no budget left
    longest_nogood: int = 8  # longer ones seldom apply again


class Flows(NamedTuple):
    """Annealing with flows. A depth is the work for each member of a group.

    Temperatures and the stiffness are relative to what the mean member has at stake.
    """

    least_depth: int = 10_000  # of a plan
    thorough_depth: int = 200_000
    most_depth: int = 1_000_000
    run_depth: int = 200_000  # a budget of several times this is spent on several runs
    least_work: int = 20_000_000  # a tiny problem may use this much, whatever its size
    most_work: int = 1_500_000_000  # of a thorough plan: about ten seconds
    work_per_second: float = 1e8  # turns a time limit into work
    reports: int = 20  # of every flow, for the work of a plan
    most_runs: int = 12
    most_stages: int = 1000
    heats: tuple[float, ...] = (0.25, 1.0, 0.08)
    local_heats: tuple[float, ...] = (0.03, 0.2)
    coldest: float = 0.004
    quench: float = 0.05  # of the work, spent at the end on gains alone

    stiffness: float = 2.0
    multiplier_step: float = 0.3
    multiplier_decay: float = 0.9
    stiffening: float = 1.2  # for each stage that it takes to make everything fit
    most_stiffenings: int = 100
    firmness: float = 1e6  # what an overload costs in the quench, in broken rules

    # The odds of each kind of proposal
    any_vertex: float = 0.25  # not only members
    homeward: float = 0.1
    any_part: float = 0.05
    sibling: float = 0.1
    slices: float = 0.1
    swaps: float = 0.2
    largest_slice: int = 256
    following: float = 0.9  # that a group joins a slice which pulls it
    least_pull: float = (
        0.3  # the threshold for that is at most this, of what its first have at stake
    )


class Triggers(NamedTuple):
    """When the engine plans."""

    review_turnover: float = 0.1  # the fraction of the weight whose change calls for a review
    longest_back_off: int = 8  # of reviews that find nothing
    overtaking_turnover: float = 0.01  # past this, a plan half played may be replaced
    overtaking_harm: float = 0.1  # the rise in the ratio that ends one which has yet to gain
    worthwhile: float = 0.005  # a plan that gains less of the objective has found nothing
    # The shape that a young graph is given tends to last, so it gets a few thorough reviews for
    # free: one each time the count of all changes has grown by this factor.
    thorough_age: float = 1.3
    most_follow_ups: int = 4  # plans on an unchanged graph
    slight_surcharge: float = 1.1  # a plan at a higher multiple of the price is not the last word
    region_links: int = 256  # for each changed vertex, in a plan around the changes


class PlanWork(NamedTuple):
    """The work budget of the engine's plans. A depth is the work of a plan for each item."""

    small_graph: int = 60_000  # vertices, with four links counting as one
    small_per_change: int = 2500
    least_per_change: int = 80
    urgent_damage: float = 0.01  # past this, a small graph gets more in proportion
    most_urgency: int = 16
    least_depth: int = 60
    small_depth: int = 200
    most_depth: int = 3000
    thorough_depth: int = 5000
    quiet: int = 30_000_000
    thorough: int = 50_000_000


class Plans(NamedTuple):
    """What the engine asks of a plan."""

    objective_floor: float = 0.006  # of the total weight, so that a cut near 0 still prices moves
    # Good maximum cuts differ in up to half the vertices, so the full price would cost 5% of it.
    max_cut_discount: float = 0.1
    # At an age of so many events, in all or for each vertex, a move costs twice its usual price.
    young_events: int = 3000
    young_events_a_vertex: int = 5
    peak_half_life: int = 50_000  # events, or a quarter of all so far if that is less
    lull_power: float = 0.7  # the price rises as the peak weight over the present one, to this
    deepest_lull: float = 100.0
    floor_share: float = 0.5  # less the imbalance: no plan takes a part below this of its share
    growth: float = 3.0  # the vertices expected for each newcomer, so that room outlasts a plan
    likelihood: float = 0.35  # an expected link counts for this much of a real one
    most_headroom: float = 0.8  # of all the free room
    tolerance: float = 0.5  # of a group's gain beyond its price, it may since have lost this much


class Forecast(NamedTuple):
    """The near forecast, under a move penalty. Time is in calls."""

    shortest_scale: float = 64.0  # rounds come no sooner, so no shorter burst can be followed
    samples: int = 600  # for a window, in a time as long as itself
    most_samples: int = 16  # for a window, in a hundred calls
    least_samples: int = 40  # before a window is believed
    remembered_samples: float = 4000.0
    significance: float = 0.5  # the standard errors by which a coefficient is shrunk
    # The horizon is `horizon` of a vertex's gaps between calls, times the calls that a move costs
    # to the power of `patience`.
    horizon: float = 30.0
    patience: float = 0.6
    boldness: float = 1.9  # moves save about twice their forecast, as new links follow old ones
    deference: float = 0.6  # the part of that which is given up when plans are fully trusted
    # A local move that the lasting forecast opposes must also repay this much of the move back.
    # One that it favours is let off `homing` of its penalty.
    straying: float = 0.7
    homing: float = 0.3


class Reviews(NamedTuple):
    """Plans under a move penalty."""

    spacing: float = 0.1  # of the traffic so far
    longest_age: float = 100.0  # calls a vertex; an older stream is reviewed as often as then
    back_off: int = 2  # times the spacing, after a plan that was not worthwhile
    worthwhile: float = 0.02  # of what was paid since the last review
    thoroughness: float = 0.3  # of a thorough plan's work, for every review of a small graph
    trials: int = 6  # that make up trust
    first_trust: float = 0.9
    locality_weight: float = 7.0  # a saving weighs the root of the penalties that were promised
    margin: float = 0.25  # over its price, for a plan that costs more than was paid since the last
    least_trust: float = 0.4  # for a plan to be made
    trial_trust: float = 0.9  # assumed for a plan that will only be tried
    sure_trust: float = 0.7  # below this, a plan that finds little is followed by such a trial
    # The stream may have changed when the remote share, over at least `least_calls`, passes `drift`
    # times its least by `least_drift`.
    drift: float = 1.5
    least_drift: float = 0.02
    least_calls: int = 200
    challenge: float = 0.08  # of all traffic, for a shorter memory to take over
    # The multiple is `lifetimes` times trust to the power of `caution`, at an age of `young_calls`
    # for each vertex. It falls with age to the power of `youth`.
    lifetimes: float = 4.0
    caution: float = 2.2
    young_calls: float = 30.0
    youth: float = 0.6


class LocalSearch(NamedTuple):
    """Gains and costs are in penalties."""

    least_seed: float = 0.03  # a remote link that is expected to carry less starts no search
    least_gain: float = 0.2  # of a search's first move
    least_link: float = 0.1  # a neighbour by a lighter link is not asked to follow
    patience: float = 3.0  # a search ends so far below its best
    hopeless: float = 1.5  # or when the next move would lose so much
    largest_group: int = 16
    hub_degree: int = 2000  # only plans move a vertex with more links
    most_evictions: int = 3  # for one vertex
    sample: int = 16  # of a full part's vertices, looked at anew in a round
    kept: int = 8
    compared: int = 3
    unforeseen: float = 0.4  # of a vertex's calls


class Tuning(NamedTuple):
    work: Work = Work()
    coarsening: Coarsening = Coarsening()
    initial: Initial = Initial()
    refinement: Refinement = Refinement()
    evolution: Evolution = Evolution()
    sharding: Sharding = Sharding()
    move_order: MoveOrder = MoveOrder()
    max_cut: MaxCut = MaxCut()
    flows: Flows = Flows()
    triggers: Triggers = Triggers()
    plan_work: PlanWork = PlanWork()
    plans: Plans = Plans()
    forecast: Forecast = Forecast()
    reviews: Reviews = Reviews()
    local_search: LocalSearch = LocalSearch()


TUNING = Tuning()
