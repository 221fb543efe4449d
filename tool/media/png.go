package media

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"io"
	"slices"
)

// Screenshots are the images most often read, and most are too large. The standard library
// would hold all their pixels, and try five filters on each row that it writes. This file
// does just the common case, 8-bit colour, a row at a time and a pixel to a word.

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	// Offsets in the file, within the header chunk.
	pngDepth, pngColour, pngInterlace = 24, 25, 28
	colourRGB, colourRGBA             = 2, 6

	filterNone, filterSub, filterUp, filterAverage, filterPaeth = 0, 1, 2, 3, 4

	opaque   = 0xff000000
	highBits = 0x80808080
)

// plainPNG is a PNG of 8-bit RGB or RGBA that is not interlaced.
type plainPNG struct {
	size       image.Point
	channels   int
	compressed []byte
}

// parsePlainPNG takes a PNG whose header is known to be sound. What is unusual or damaged is left to the full decoder.
func parsePlainPNG(data []byte, size image.Point) (*plainPNG, bool) {
	p := &plainPNG{size: size, channels: 3}
	if data[pngColour] == colourRGBA {
		p.channels = 4
	} else if data[pngColour] != colourRGB {
		return nil, false
	}
	if string(data[12:16]) != "IHDR" || data[pngDepth] != 8 || data[pngInterlace] != 0 {
		return nil, false
	}
	const framing = 12 // a chunk's length, type and checksum
	p.compressed = make([]byte, 0, len(data))
	for rest := data[len(pngSignature):]; len(rest) >= framing; {
		length := binary.BigEndian.Uint32(rest)
		if int64(length) > int64(len(rest)-framing) {
			break
		}
		chunk := rest[4 : 8+length]
		if crc32.ChecksumIEEE(chunk) != binary.BigEndian.Uint32(rest[8+length:]) {
			break
		}
		switch string(chunk[:4]) {
		case "IDAT":
			p.compressed = append(p.compressed, chunk[4:]...)
		case "tRNS":
			return nil, false
		case "IEND":
			return p, len(p.compressed) > 2
		}
		rest = rest[framing+length:]
	}
	return nil, false
}

// decodeHalved returns the image at half its size. One goroutine inflates while this one does the rest.
func (p *plainPNG) decodeHalved() (*image.RGBA, error) {
	const rowsPerBatch, batches = 16, 3
	stride := 1 + p.size.X*p.channels
	empty, filled := make(chan []byte, batches), make(chan []byte, batches)
	for range batches {
		empty <- make([]byte, rowsPerBatch*stride+1) // the last pixel too is read as a word
	}
	var inflateErr error
	go func() {
		defer close(filled)
		// The chunks' checksums have covered what zlib's header and checksum would.
		inflater := flate.NewReader(bytes.NewReader(p.compressed[2:]))
		for left := p.size.Y; left > 0; left -= rowsPerBatch {
			batch := (<-empty)[:min(left, rowsPerBatch)*stride]
			if _, inflateErr = io.ReadFull(inflater, batch); inflateErr != nil {
				return
			}
			filled <- batch
		}
	}()
	half := image.NewRGBA(image.Rectangle{Max: p.size.Div(2)})
	row, above := make([]uint32, p.size.X), make([]uint32, p.size.X)
	var filterErr error
	y := 0
	for batch := range filled {
		for at := 0; at < len(batch); at, y = at+stride, y+1 {
			if row, above = above, row; !unfilter(row, above, batch[at:at+stride+1], p.channels) {
				filterErr = errors.New("png: a row has an unknown filter")
			}
			if y%2 == 1 {
				halveRows(half.Pix[y/2*half.Stride:][:half.Stride], above, row, p.channels == 4)
			}
		}
		empty <- batch
	}
	return half, errors.Join(inflateErr, filterErr)
}

// unfilter fills row from a line: a filter's number, the pixels and one spare byte.
// With three channels, the top byte of each word is meaningless.
func unfilter(row, above []uint32, line []byte, channels int) bool {
	filter, line := line[0], line[1:]
	above = above[:len(row)]
	stored := func(x int) uint32 { return binary.LittleEndian.Uint32(line[x*channels : x*channels+4]) }
	// On a screen many rows repeat the one above.
	if pixels := line[:len(line)-1]; (filter == filterUp || filter == filterPaeth) && bytes.Count(pixels, []byte{0}) == len(pixels) {
		copy(row, above)
		return true
	}
	var left, corner uint32
	switch filter {
	case filterNone:
		for x := range row {
			row[x] = stored(x)
		}
	case filterSub:
		for x := range row {
			left = addBytes(stored(x), left)
			row[x] = left
		}
	case filterUp:
		for x, up := range above {
			row[x] = addBytes(stored(x), up)
		}
	case filterAverage:
		for x, up := range above {
			left = addBytes(stored(x), left&up+(left^up)>>1&^highBits)
			row[x] = left
		}
	case filterPaeth:
		used := ^uint32(0) >> (32 - 8*channels)
		for x, up := range above {
			// On a screen most pixels are like a neighbour, which settles all channels at once.
			switch up &= used; {
			case up == corner:
			case left == corner:
				left = up
			default:
				left = paeth(left, up, corner)
			}
			left, corner = addBytes(stored(x), left)&used, up
			row[x] = left
		}
	default:
		return false
	}
	return true
}

// paeth picks, for each channel, the neighbour nearest to left + up - corner.
func paeth(left, up, corner uint32) (picked uint32) {
	for shift := 0; shift < 32; shift += 8 {
		a, b, c := int32(left>>shift&0xff), int32(up>>shift&0xff), int32(corner>>shift&0xff)
		nearest, distance := a, max(b-c, c-b)
		if d := max(a-c, c-a); d < distance {
			nearest, distance = b, d
		}
		if max(a+b-2*c, 2*c-a-b) < distance {
			nearest = c
		}
		picked |= uint32(nearest) << shift
	}
	return picked
}

// addBytes and subtractBytes work on each byte of a word by itself.
func addBytes(a, b uint32) uint32      { return (a&^highBits + b&^highBits) ^ (a^b)&highBits }
func subtractBytes(a, b uint32) uint32 { return ((a | highBits) - b&^highBits) ^ (a^^b)&highBits }

// encodeOpaquePNG stores each row as its difference from the one above, which suits screens. It gives up past limit bytes.
func encodeOpaquePNG(source *image.RGBA, limit int) ([]byte, bool) {
	size := source.Rect.Size()
	var compressed bytes.Buffer
	deflater, _ := zlib.NewWriterLevel(&compressed, zlib.BestSpeed) // the level is valid, and a buffer takes every write
	buffered := bufio.NewWriterSize(deflater, 64<<10)
	line, above := make([]byte, 1+3*size.X+1), make([]byte, 4*size.X)
	line[0] = filterUp
	for y := 0; y < size.Y && compressed.Len() <= limit; y++ {
		row := source.Pix[y*source.Stride:][:len(above)]
		subtractRows(line[1:], row, above)
		_, _ = buffered.Write(line[:len(line)-1])
		above = row
	}
	_, _ = buffered.Flush(), deflater.Close()
	header := binary.BigEndian.AppendUint64(nil, uint64(size.X)<<32|uint64(size.Y))
	out := slices.Concat([]byte(pngSignature), pngChunk("IHDR", append(header, 8, colourRGB, 0, 0, 0)), pngChunk("IDAT", compressed.Bytes()), pngChunk("IEND", nil))
	return out, len(out) <= limit
}

// subtractRows writes three channels of four, and needs one spare byte.
func subtractRows(out, row, above []byte) {
	if bytes.Equal(row, above) {
		clear(out)
		return
	}
	for x := range len(row) / 4 {
		difference := subtractBytes(binary.LittleEndian.Uint32(row[4*x:4*x+4]), binary.LittleEndian.Uint32(above[4*x:4*x+4]))
		binary.LittleEndian.PutUint32(out[3*x:3*x+4], difference)
	}
}

func pngChunk(kind string, content []byte) []byte {
	chunk := append(append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), kind...), content...)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
}
