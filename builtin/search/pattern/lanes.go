package pattern

import "bytes"

// Each step of a DFA waits for the load before it. Lines are independent, so four
// stretches of them can be stepped through together in about the time of one.
const (
	lanes = 4
	// Stretches start short and double, so that little is wasted where matches are close together.
	firstStretch = 256
	lastStretch  = 16 << 10
)

// firstMatchByLines returns an offset in the first matching line, or -1. No match may span lines.
func (d *dfa) firstMatchByLines(text []byte, from int) int {
	// Where most lines match, this is all there is to do.
	near := min(len(text), from+firstStretch)
	end := d.run(d.start('\n'), text[:near], from, true)
	foundNear := end >= 0 && end < near
	if foundNear || near == len(text) {
		return end
	}
	for stretch := firstStretch; from < len(text); stretch = min(2*stretch, lastStretch) {
		var bounds [lanes + 1]int
		bounds[0] = from
		for i := range lanes {
			bounds[i+1] = afterNewline(text, bounds[i]+min(stretch, (len(text)-from)/lanes))
		}
		ids, done := d.runTogether(text, bounds)
		// Each lane is finished alone. Should that make the DFA start afresh, the others start over.
		resets := d.resets
		for i := 0; i < lanes && bounds[i] < len(text); i++ {
			id, at := ids[i], bounds[i]+done
			if d.resets != resets {
				id, at = d.start('\n'), bounds[i]
			}
			// A match at the very end of a lane is one on an empty line that is not there.
			if end := d.run(id, text[:bounds[i+1]], at, true); end >= 0 && (end < bounds[i+1] || end == len(text)) {
				return end
			}
		}
		from = bounds[lanes]
	}
	return -1
}

func afterNewline(text []byte, from int) int {
	from = min(from, len(text))
	if i := bytes.IndexByte(text[from:], '\n'); i >= 0 {
		return from + i + 1
	}
	return len(text)
}

// runTogether steps all lanes until one ends or would reach a state that is matched, dead or not yet known.
func (d *dfa) runTogether(text []byte, bounds [lanes + 1]int) (ids [lanes]uint32, done int) {
	length := len(text)
	for i := range lanes {
		length = min(length, bounds[i+1]-bounds[i])
	}
	start := d.start('\n') << 8
	table, r0, r1, r2, r3 := d.byByte, start, start, start, start
	t0, t1, t2, t3 := text[bounds[0]:][:length], text[bounds[1]:][:length], text[bounds[2]:][:length], text[bounds[3]:][:length]
	for ; done < length; done++ {
		n0, n1, n2, n3 := table[r0+uint32(t0[done])], table[r1+uint32(t1[done])], table[r2+uint32(t2[done])], table[r3+uint32(t3[done])]
		if n0 == 0 || n1 == 0 || n2 == 0 || n3 == 0 {
			break
		}
		r0, r1, r2, r3 = n0, n1, n2, n3
	}
	return [lanes]uint32{r0 >> 8, r1 >> 8, r2 >> 8, r3 >> 8}, done
}
