package pattern

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

const (
	// maxStates and maxThreadBytes bound a DFA's memory. Past either it starts afresh.
	maxStates      = 4096
	maxThreadBytes = 4 << 20

	// Two values stand in for characters: what lies beyond the text, and a byte that is not UTF-8.
	edgeOfText rune = -1
	invalid    rune = -2
)

// neighbour is all that an assertion needs to know of the character on one side.
type neighbour uint8

const (
	edge neighbour = iota
	newline
	carriageReturn
	word
	other
)

func neighbourOf(r rune) neighbour {
	switch {
	case r == edgeOfText:
		return edge
	case r == '\n':
		return newline
	case r == '\r':
		return carriageReturn
	case syntax.IsWordChar(r), r >= utf8.RuneSelf && wordRunes().has(r):
		return word
	}
	return other
}

// state is a position in all the ways of matching at once.
type state struct {
	// threads holds the instructions to go on from, four bytes each, the preferred first.
	threads string
	behind  neighbour
	// seeking is set until a match is found: a new attempt starts at each character.
	seeking bool
	// matched says that a match ended before the character that led here.
	matched bool
}

func (s *state) dead() bool { return !s.seeking && s.threads == "" }

// dfa builds a program's states as the text calls for them. State 0 stands for "not known yet".
type dfa struct {
	// ctx is checked before each new step or class is worked out. With a large program, that can be at most characters.
	ctx     context.Context
	program *syntax.Prog
	// backward makes it anchored and greedy, to find where a match starts.
	backward bool

	states      []state
	ids         map[state]uint32
	threadBytes int
	resets      int
	starts      [other + 1]uint32
	// byByte, at a state times 256 plus an ASCII byte, holds the next state times
	// 256, unless that one is matched or dead. It is all that the inner loop reads.
	byByte []uint32
	// byClass holds every known step, for each class of characters that the program treats alike.
	byClass [][]uint32

	classIDs map[string]int32
	// classOf[r-invalid] is one more than the class of the character r, or 0 if that is not known yet.
	classOf []int32

	visited []uint32 // for each instruction, the last visit that reached it
	visit   uint32
	stack   []uint32
}

func newDFA(ctx context.Context, program *syntax.Prog, backward bool) *dfa {
	d := &dfa{ctx: ctx, program: program, backward: backward, classIDs: map[string]int32{}, visited: make([]uint32, len(program.Inst))}
	d.reset()
	return d
}

func (d *dfa) reset() {
	d.states = d.states[:0]
	d.ids = map[state]uint32{}
	d.threadBytes = 0
	d.starts = [other + 1]uint32{}
	d.byByte = d.byByte[:0]
	d.resets++
	clear(d.byClass)
	d.intern(state{threads: "unknown"})
}

// matchEnd returns where the leftmost match at or after from ends, or -1.
// With earliest, it returns the first place where any match ends.
func (d *dfa) matchEnd(text []byte, from int, earliest bool) int {
	behind, _ := lastRune(text[:from])
	return d.run(d.start(behind), text, from, earliest)
}

// run is matchEnd from a given state.
func (d *dfa) run(id uint32, text []byte, at int, earliest bool) int {
	for end := -1; ; {
		id, at = d.skim(id, text, at)
		r, size := firstRune(text[at:])
		id = d.step(id, r)
		s := &d.states[id]
		if s.matched {
			end = at
		}
		if size == 0 || s.dead() || s.matched && earliest {
			return end
		}
		at += size
	}
}

// skim is the inner loop: it goes on while each next state is known, and neither matched nor dead.
func (d *dfa) skim(id uint32, text []byte, at int) (uint32, int) {
	table, row := d.byByte, uint(id)<<8
	for i, b := range text[at:] {
		next := table[row+uint(b)]
		if next == 0 {
			return uint32(row >> 8), at + i
		}
		row = uint(next)
	}
	return uint32(row >> 8), len(text)
}

// matchStart returns where the match that ends at end starts, no earlier than from.
func (d *dfa) matchStart(text []byte, from, end int) int {
	behind, _ := firstRune(text[end:])
	id, start := d.start(behind), end
	for at := end; ; {
		r, size := lastRune(text[:at])
		id = d.step(id, r)
		if d.states[id].matched {
			start = at
		}
		if at <= from || d.states[id].dead() {
			return start
		}
		at -= size
	}
}

func firstRune(text []byte) (rune, int) { return checked(utf8.DecodeRune(text)) }

func lastRune(text []byte) (rune, int) { return checked(utf8.DecodeLastRune(text)) }

func checked(r rune, size int) (rune, int) {
	switch {
	case size == 0:
		return edgeOfText, 0
	case size == 1 && r == utf8.RuneError:
		return invalid, 1
	}
	return r, size
}

func (d *dfa) start(behind rune) uint32 {
	kind := neighbourOf(behind)
	if d.starts[kind] == 0 {
		s := state{behind: kind, seeking: !d.backward}
		if d.backward {
			s.threads = string(binary.LittleEndian.AppendUint32(nil, uint32(d.program.Start)))
		}
		d.starts[kind] = d.intern(s)
	}
	return d.starts[kind]
}

func (d *dfa) intern(s state) uint32 {
	id, ok := d.ids[s]
	if !ok {
		id = uint32(len(d.states))
		d.ids[s], d.states = id, append(d.states, s)
		d.byByte = append(d.byByte, make([]uint32, 256)...)
		d.threadBytes += len(s.threads)
	}
	return id
}

func (d *dfa) step(id uint32, r rune) uint32 {
	class := d.class(r)
	if int(id) >= len(d.byClass[class]) || d.byClass[class][id] == 0 {
		if d.ctx.Err() != nil {
			return d.intern(state{})
		}
		from := d.states[id]
		if len(d.states) >= maxStates || d.threadBytes > maxThreadBytes {
			d.reset()
			id = d.intern(from)
		}
		d.byClass[class] = growTo(d.byClass[class], int(id))
		d.byClass[class][id] = d.intern(d.advance(from, r))
	}
	next := d.byClass[class][id]
	if s := &d.states[next]; r >= 0 && r < utf8.RuneSelf && !s.matched && !s.dead() {
		d.byByte[id<<8+uint32(r)] = next << 8
	}
	return next
}

func growTo[T any](list []T, index int) []T {
	return append(list, make([]T, max(0, index+1-len(list)))...)
}

func (d *dfa) class(r rune) int32 {
	slot := int(r - invalid)
	if slot < len(d.classOf) && d.classOf[slot] != 0 {
		return d.classOf[slot] - 1
	}
	if len(d.byClass) > 0 && d.ctx.Err() != nil {
		return 0
	}
	key := []byte{byte(neighbourOf(r))}
	for pc := range d.program.Inst {
		if consumes(&d.program.Inst[pc], r) {
			key = binary.AppendUvarint(key, uint64(pc))
		}
	}
	class, ok := d.classIDs[string(key)]
	if !ok {
		class = int32(len(d.byClass))
		d.classIDs[string(key)], d.byClass = class, append(d.byClass, nil)
	}
	d.classOf = growTo(d.classOf, slot)
	d.classOf[slot] = class + 1
	return class
}

func consumes(inst *syntax.Inst, r rune) bool {
	// Only instructions that take a character list any.
	return r >= 0 && len(inst.Rune) > 0 && inst.MatchRune(r)
}

// advance follows each thread as far as it goes without a character, and then over r.
func (d *dfa) advance(from state, r rune) state {
	next := state{behind: neighbourOf(r), seeking: from.seeking}
	before, after := from.behind, next.behind
	if d.backward {
		before, after = after, before
	}
	stack := d.stack[:0]
	for threads := []byte(from.threads); len(threads) > 0; threads = threads[4:] {
		stack = append(stack, binary.LittleEndian.Uint32(threads))
	}
	if from.seeking {
		stack = append(stack, uint32(d.program.Start))
	}
	slices.Reverse(stack)
	d.visit++
	if d.visit == 0 {
		clear(d.visited)
		d.visit++
	}
	var threads []byte
	for len(stack) > 0 {
		pc := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		if d.visited[pc] == d.visit {
			continue
		}
		d.visited[pc] = d.visit
		switch inst := &d.program.Inst[pc]; inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			stack = append(stack, inst.Arg, inst.Out)
		case syntax.InstNop, syntax.InstEmptyWidth, syntax.InstCapture:
			if holds(inst, before, after) {
				stack = append(stack, inst.Out)
			}
		case syntax.InstMatch:
			next.matched, next.seeking = true, false
			if !d.backward {
				stack = stack[:0] // what is left is less preferred than this match
			}
		default:
			if consumes(inst, r) {
				threads = binary.LittleEndian.AppendUint32(threads, inst.Out)
			}
		}
	}
	d.stack, next.threads = stack, string(threads)
	return next
}

// holds reports whether an instruction that takes no character lets a thread pass.
func holds(inst *syntax.Inst, before, after neighbour) bool {
	switch inst.Op {
	case syntax.InstNop:
		return true
	case syntax.InstCapture:
		// An empty group stands for half a word boundary, and its number says which.
		if inst.Arg/2 == noWordBefore {
			return before != word
		}
		return after != word
	}
	switch syntax.EmptyOp(inst.Arg) {
	case syntax.EmptyBeginText:
		return before == edge
	case syntax.EmptyEndText:
		return after == edge
	case syntax.EmptyBeginLine:
		return before == edge || before == newline
	case syntax.EmptyEndLine:
		return after == edge || after == newline || after == carriageReturn
	case syntax.EmptyWordBoundary:
		return (before == word) != (after == word)
	}
	return (before == word) == (after == word)
}
