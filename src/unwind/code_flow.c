#include "unwind/code_flow.h"

#include "base/id_map.h"
#include "base/vec.h"

enum {
    GENERAL_REGISTERS = 32,
    MAX_STORES = 48,
    MAX_WAITING_PATHS = 512,
    MAX_STEPS = 20000,
    CROSS_CHECK_STEPS = 200, /* spent on other paths after one has reached the goal */
    SHORT_LOOP_SIZE = 64,
    MAX_DECODED = 200000,
};

/* A symbol below OPAQUE is what that register held at the start; one above it is a word read from memory. */
enum {
    OPAQUE = GENERAL_REGISTERS,
    FIRST_LOAD
};

struct value {
    uint32_t symbol;
    int32_t offset;
};

static const struct value opaque = {OPAQUE, 0};

struct path {
    uint64_t address;
    struct value registers[GENERAL_REGISTERS];
    struct value highest_call; /* the stack pointer there */
    unsigned store_count;
    struct {
        struct value address;
        struct value value;
    } stores[MAX_STORES];
};

struct decoded {
    struct instruction instruction;
    uint32_t search; /* the last to come here, and its stack pointer */
    struct value sp;
};

struct code_flow {
    const struct elf_image *image;
    const struct architecture *architecture;
    uint64_t resolver_jump;
    /* Kept between searches: the samples of one unrolled loop all go through the same thousand instructions. */
    struct id_map decoded_ids;
    VEC(struct decoded) decoded;

    uint32_t search;
    VEC(struct value) load_addresses;
    VEC(struct path) branches;
    VEC(struct path) after_calls; /* tried last, as a call may never return */
    uint32_t disputed_symbol;     /* two paths met with the stack pointer at different offsets from this */
};

struct goal {
    uint64_t address; /* 0 for any return */
    bool is_exact;
    struct frame_rule *rule;
    uint32_t sp_symbol; /* what the rule rests on */
};

static struct value plus(struct value value, int32_t offset)
{
    return value.symbol == OPAQUE ? opaque : (struct value){value.symbol, (int32_t)((uint32_t)value.offset + offset)};
}

static int32_t distance(struct value from, struct value to)
{
    return (int32_t)((uint32_t)to.offset - (uint32_t)from.offset);
}

static bool is_same(struct value a, struct value b)
{
    return a.symbol == b.symbol && a.offset == b.offset;
}

static struct decoded *decode(struct code_flow *flow, uint64_t elf_vaddr)
{
    uint32_t id = id_map_intern(&flow->decoded_ids, elf_vaddr, 0, flow->decoded.count);
    if (id == flow->decoded.count)
        vec_push(&flow->decoded, (struct decoded){.instruction = flow->architecture->decode(flow->image, elf_vaddr)});
    return &flow->decoded.items[id];
}

/* The header of the PLT enters the dynamic linker with two more words on the stack than a call would leave. */
static uint64_t find_resolver_jump(struct code_flow *flow)
{
    GElf_Shdr plt;
    if (!elf_image_section(flow->image, ".plt", &plt))
        return 0;
    bool has_pushed = false;
    for (uint64_t address = plt.sh_addr; address < plt.sh_addr + 32;) {
        const struct instruction *instruction = &decode(flow, address)->instruction;
        if (instruction->flow != FLOW_NEXT)
            return has_pushed && instruction->flow == FLOW_TAIL_CALL ? address : 0;
        has_pushed |= instruction->effect_count && instruction->effects[0].kind == EFFECT_STORE;
        address += instruction->size;
    }
    return 0;
}

struct code_flow *code_flow_new(const struct elf_image *image, const struct architecture *architecture)
{
    struct code_flow *flow = g_new0(struct code_flow, 1);
    flow->image = image;
    flow->architecture = architecture;
    flow->resolver_jump = find_resolver_jump(flow);
    return flow;
}

void code_flow_free(struct code_flow *flow)
{
    if (!flow)
        return;
    id_map_clear(&flow->decoded_ids);
    vec_clear(&flow->decoded);
    vec_clear(&flow->load_addresses);
    vec_clear(&flow->branches);
    vec_clear(&flow->after_calls);
    g_free(flow);
}

/* Running instructions */

static struct value new_symbol(struct code_flow *flow, struct value loaded_from)
{
    vec_push(&flow->load_addresses, loaded_from);
    return (struct value){FIRST_LOAD + (uint32_t)flow->load_addresses.count - 1, 0};
}

static struct value load_address(const struct code_flow *flow, struct value value)
{
    return value.symbol >= FIRST_LOAD ? flow->load_addresses.items[value.symbol - FIRST_LOAD] : opaque;
}

static unsigned find_store(const struct path *path, struct value address)
{
    unsigned i = 0;
    while (i < path->store_count && !is_same(path->stores[i].address, address))
        i++;
    return i;
}

static struct value load(struct code_flow *flow, const struct path *path, struct value address)
{
    if (address.symbol == OPAQUE)
        return opaque;
    unsigned i = find_store(path, address);
    return i < path->store_count ? path->stores[i].value : new_symbol(flow, address);
}

/* Stores through other pointers are taken not to hit the frame. */
static bool store(const struct code_flow *flow, struct path *path, struct value address, struct value value)
{
    const struct architecture *architecture = flow->architecture;
    if (address.symbol != architecture->sp && address.symbol != architecture->fp &&
        address.symbol != path->registers[architecture->sp].symbol)
        return true;
    unsigned i = find_store(path, address);
    if (i == MAX_STORES)
        return false;
    path->store_count += i == path->store_count;
    path->stores[i].address = address;
    path->stores[i].value = value;
    return true;
}

static void clobber(struct path *path, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        path->registers[__builtin_ctz(registers)] = opaque;
}

static void pass_call(const struct code_flow *flow, struct path *path)
{
    struct value sp = path->registers[flow->architecture->sp];
    struct value *highest = &path->highest_call;
    if (sp.symbol == highest->symbol ? distance(*highest, sp) > 0 : sp.symbol < OPAQUE || highest->symbol >= OPAQUE)
        *highest = sp;
    clobber(path, ~(flow->architecture->preserved | REGISTER_BIT(flow->architecture->sp)));
}

static bool execute(struct code_flow *flow, struct path *path, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        struct value value = plus(path->registers[effect->base], effect->offset);
        if (effect->kind != EFFECT_STORE)
            path->registers[effect->reg] = effect->kind == EFFECT_LOAD ? load(flow, path, value) : value;
        else if (!store(flow, path, value, path->registers[effect->reg]))
            return false;
    }
    clobber(path, instruction->clobbered);
    /* What is pushed on a realigned stack can still be popped. */
    struct value *sp = &path->registers[flow->architecture->sp];
    if (sp->symbol == OPAQUE)
        *sp = new_symbol(flow, opaque);
    return true;
}

/* Turning the end of a path into a rule */

static struct location locate(const struct code_flow *flow, struct value value, struct value cfa)
{
    struct value address = load_address(flow, value);
    struct location location = {0};
    if (value.symbol < OPAQUE)
        return location_value(value.symbol, value.offset);
    if (address.symbol != OPAQUE && address.symbol == cfa.symbol)
        location = location_memory(REGISTER_CFA, distance(cfa, address));
    else if (address.symbol < OPAQUE)
        location = location_memory(address.symbol, address.offset);
    location.addend = location.kind ? value.offset : 0;
    return location;
}

static bool reach_return(struct code_flow *flow, const struct path *path, unsigned link, struct goal *goal)
{
    const struct architecture *architecture = flow->architecture;
    struct value cfa = plus(path->registers[architecture->sp], path->address == flow->resolver_jump ? 16 : 0);
    struct value return_address = link == NO_REGISTER ? load(flow, path, cfa) : path->registers[link];
    if (link == NO_REGISTER) {
        /* The path has run on from a call that never returns into the next function, and through all of it. */
        if (cfa.symbol == path->highest_call.symbol && distance(path->highest_call, cfa) <= 0)
            return false;
        /* Code that pops its arguments moves the return address first. */
        cfa = plus(return_address.symbol < OPAQUE ? cfa : load_address(flow, return_address), 8);
    }
    struct frame_rule rule = {
        .kind = RULE_LOCATIONS,
        .cfa = locate(flow, cfa, opaque),
        .return_address = locate(flow, return_address, cfa),
    };
    if (!rule.cfa.kind || !rule.return_address.kind || return_address.offset)
        return false;
    for (unsigned reg = 0; reg < GENERAL_REGISTERS; reg++)
        if (architecture->preserved & REGISTER_BIT(reg) && !is_same(path->registers[reg], (struct value){reg, 0}))
            rule_save(&rule, reg, locate(flow, path->registers[reg], cfa));
    *goal->rule = rule;
    goal->sp_symbol = cfa.symbol;
    return true;
}

/* Where the value that a register had at the function's entry is now. */
static struct location locate_original(const struct code_flow *flow, const struct path *path, unsigned reg,
                                       struct value cfa)
{
    const struct value original = {reg, 0};
    if (is_same(path->registers[reg], original))
        return location_value(reg, 0);
    for (unsigned i = 0; i < path->store_count; i++)
        if (is_same(path->stores[i].value, original) && path->stores[i].address.symbol == flow->architecture->sp)
            return location_memory(REGISTER_CFA, distance(cfa, path->stores[i].address));
    return (struct location){0};
}

static bool reach_address(struct code_flow *flow, const struct path *path, struct goal *goal)
{
    const struct architecture *architecture = flow->architecture;
    bool has_link = architecture->link != NO_REGISTER;
    const struct value cfa = {architecture->sp, has_link ? 0 : 8};
    /* A frame pointer comes first: paths that were not followed may move the stack pointer. */
    unsigned base = architecture->fp;
    struct location saved_fp = locate_original(flow, path, base, cfa);
    if (path->registers[base].symbol != cfa.symbol || saved_fp.kind != LOCATION_MEMORY ||
        saved_fp.offset != distance(cfa, path->registers[base]))
        base = architecture->sp;
    struct frame_rule rule = {
        .kind = RULE_LOCATIONS,
        .cfa = location_value(base, distance(path->registers[base], cfa)),
        .return_address =
            has_link ? locate_original(flow, path, architecture->link, cfa) : location_memory(REGISTER_CFA, -8),
    };
    if (path->registers[base].symbol != cfa.symbol || !rule.return_address.kind)
        return false;
    for (unsigned reg = 0; reg < GENERAL_REGISTERS; reg++)
        if (architecture->preserved & REGISTER_BIT(reg) && !is_same(path->registers[reg], (struct value){reg, 0}))
            rule_save(&rule, reg, locate_original(flow, path, reg, cfa));
    *goal->rule = rule;
    goal->sp_symbol = base;
    return true;
}

/* Searching */

static bool visit(struct code_flow *flow, struct decoded *decoded, struct value sp)
{
    if (decoded->search == flow->search) {
        if (decoded->sp.symbol == sp.symbol && decoded->sp.offset != sp.offset)
            flow->disputed_symbol = MIN(flow->disputed_symbol, sp.symbol);
        return false;
    }
    decoded->search = flow->search;
    decoded->sp = sp;
    return true;
}

/* Going forwards skips whole loops. A short one is run again first, to see whether it moves the stack pointer. */
static void take_branch(struct code_flow *flow, struct path *path, uint64_t target)
{
    bool prefers_target = target + SHORT_LOOP_SIZE > path->address;
    if (flow->branches.count < MAX_WAITING_PATHS) {
        vec_push(&flow->branches, *path);
        flow->branches.items[flow->branches.count - 1].address = prefers_target ? path->address : target;
    }
    if (prefers_target)
        path->address = target;
}

/* Runs one instruction. False at the end of the path. */
static bool advance(struct code_flow *flow, struct path *path, struct goal *goal)
{
    struct decoded *decoded = decode(flow, path->address);
    const struct instruction *instruction = &decoded->instruction;
    if (!visit(flow, decoded, path->registers[flow->architecture->sp]))
        return false;
    bool is_wanted = !goal->rule->kind;
    if (is_wanted && goal->is_exact && path->address == goal->address)
        reach_address(flow, path, goal);
    if (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_TAIL_CALL) {
        if (is_wanted && !goal->address)
            reach_return(flow, path, instruction->link, goal);
        return false;
    }
    uint64_t target = path->address + instruction->distance;
    path->address = instruction->flow == FLOW_JUMP ? target : path->address + instruction->size;
    if (instruction->flow == FLOW_BRANCH)
        take_branch(flow, path, target);
    if (instruction->flow != FLOW_CALL)
        return instruction->flow != FLOW_UNKNOWN && execute(flow, path, instruction);

    pass_call(flow, path);
    if (is_wanted && !goal->is_exact && path->address == goal->address)
        reach_address(flow, path, goal);
    if (flow->after_calls.count < MAX_WAITING_PATHS)
        vec_push(&flow->after_calls, *path);
    return false;
}

static bool search(struct code_flow *flow, uint64_t start, bool follows_call, struct goal *goal)
{
    if (flow->decoded.count > MAX_DECODED) {
        id_map_clear(&flow->decoded_ids);
        flow->decoded.count = 0;
    }
    flow->search++;
    flow->load_addresses.count = flow->branches.count = flow->after_calls.count = 0;
    flow->disputed_symbol = UINT32_MAX;
    struct path path = {.address = start, .highest_call = opaque};
    for (unsigned reg = 0; reg < GENERAL_REGISTERS; reg++)
        path.registers[reg] = reg < flow->architecture->pc ? (struct value){reg, 0} : opaque;
    if (follows_call)
        pass_call(flow, &path);

    for (unsigned steps_left = MAX_STEPS; steps_left; steps_left--) {
        if (goal->rule->kind)
            steps_left = MIN(steps_left, CROSS_CHECK_STEPS);
        if (advance(flow, &path, goal))
            continue;
        if (flow->branches.count)
            path = flow->branches.items[--flow->branches.count];
        else if (flow->after_calls.count && !goal->rule->kind)
            path = flow->after_calls.items[--flow->after_calls.count];
        else
            break;
    }
    if (goal->sp_symbol == flow->disputed_symbol)
        *goal->rule = (struct frame_rule){0};
    return goal->rule->kind;
}

bool code_flow_rule_to_return(struct code_flow *flow, uint64_t elf_vaddr, bool is_exact, struct frame_rule *rule)
{
    return search(flow, elf_vaddr, !is_exact, &(struct goal){.rule = rule});
}

bool code_flow_rule_from_entry(struct code_flow *flow, uint64_t function_start, uint64_t elf_vaddr, bool is_exact,
                               struct frame_rule *rule)
{
    return search(flow, function_start, false,
                  &(struct goal){.address = elf_vaddr, .is_exact = is_exact, .rule = rule});
}

/* Such code makes a call and then stops or jumps away. A library may name any address as its entry point, but ordinary
 * code there gives itself away by returning. */
bool code_flow_is_in_entry_point(struct code_flow *flow, uint64_t elf_vaddr)
{
    const uint64_t entry = elf_image_header(flow->image)->e_entry;
    const unsigned max_size = 256;
    bool has_called = false;
    if (!entry || elf_vaddr - entry >= max_size)
        return false;
    for (uint64_t address = entry; address - entry < max_size;) {
        const struct instruction *instruction = &decode(flow, address)->instruction;
        address += instruction->size;
        has_called |= instruction->flow == FLOW_CALL;
        if (instruction->flow == FLOW_RETURN || (instruction->flow == FLOW_BRANCH && !has_called))
            return false;
        if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_CALL && instruction->flow != FLOW_BRANCH)
            return has_called && elf_vaddr < address;
    }
    return false;
}
