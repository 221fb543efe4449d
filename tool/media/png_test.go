package media

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"image"
	"image/png"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/image/draw"
)

func rawPNG(size image.Point, colour byte, lines []byte) []byte {
	var compressed bytes.Buffer
	deflater := zlib.NewWriter(&compressed)
	_, _ = deflater.Write(lines)
	_ = deflater.Close()
	header := append(binary.BigEndian.AppendUint64(nil, uint64(size.X)<<32|uint64(size.Y)), 8, colour, 0, 0, 0)
	return slices.Concat([]byte(pngSignature), pngChunk("IHDR", header),
		pngChunk("IDAT", compressed.Next(3)), pngChunk("IDAT", compressed.Bytes()), pngChunk("IEND", nil))
}

func checkAgainstTheFullDecoder(t *testing.T, data []byte, size image.Point) {
	t.Helper()
	plain, ok := parsePlainPNG(data, size)
	if !ok {
		t.Fatal("it was not taken as plain")
	}
	got, err := plain.decodeHalved()
	full, wantErr := png.Decode(bytes.NewReader(data))
	if (err == nil) != (wantErr == nil) {
		t.Fatalf("got %v, want %v", err, wantErr)
	} else if err != nil {
		return
	}
	want := image.NewRGBA(full.Bounds())
	draw.Draw(want, want.Rect, full, image.Point{}, draw.Src)
	if !bytes.Equal(got.Pix, halve(want).Pix) {
		t.Fatalf("the pixels differ at size %v, with %d channels", size, plain.channels)
	}
}

func TestHalvedDecodingAgreesWithTheFullDecoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		size, channels := image.Pt(2+random.IntN(30), 2+random.IntN(70)), 3+random.IntN(2)
		flatness := 1 + random.IntN(30)
		var lines []byte
		for range size.Y {
			lines = append(lines, byte(random.IntN(5)))
			for range size.X * channels {
				if lines = append(lines, 0); random.IntN(flatness) == 0 {
					lines[len(lines)-1] = byte(random.Uint32())
				}
			}
		}
		colour := []byte{3: colourRGB, 4: colourRGBA}[channels]
		checkAgainstTheFullDecoder(t, rawPNG(size, colour, lines), size)
		checkAgainstTheFullDecoder(t, rawPNG(size, colour, lines[:len(lines)/2]), size)
		lines[0] = 5
		checkAgainstTheFullDecoder(t, rawPNG(size, colour, lines), size)
	}
}

func TestOpaqueEncodingIsLossless(t *testing.T) {
	source := image.NewRGBA(image.Rect(0, 0, 301, 200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(source.Pix)
	for i := 3; i < len(source.Pix); i += 4 {
		source.Pix[i] = 0xff
	}
	copy(source.Pix[source.Stride:], source.Pix[:source.Stride])
	data, ok := encodeOpaquePNG(source, maxImageBytes)
	if got, err := png.Decode(bytes.NewReader(data)); !ok || err != nil || !bytes.Equal(got.(*image.RGBA).Pix, source.Pix) {
		t.Errorf("it came back changed: %v, %v", ok, err)
	}
	if _, ok := encodeOpaquePNG(source, 1000); ok {
		t.Error("noise fitted in 1,000 bytes")
	}
}

func FuzzHalvedDecoding(f *testing.F) {
	f.Add([]byte("\x04abcdef\x03ghijkl"), uint8(0), false)
	f.Fuzz(func(t *testing.T, lines []byte, width uint8, alpha bool) {
		size, colour, channels := image.Pt(2+int(width), 0), byte(colourRGB), 3
		if alpha {
			colour, channels = colourRGBA, 4
		}
		stride := 1 + size.X*channels
		if size.Y = len(lines) / stride; size.Y > 1 {
			checkAgainstTheFullDecoder(t, rawPNG(size, colour, lines[:size.Y*stride]), size)
		}
	})
}

// Whatever is passed on can be decoded.
func FuzzReadImage(f *testing.F) {
	f.Add(rawPNG(image.Pt(4000, 2), colourRGB, make([]byte, 2*12001)))
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x08Exif\x00\x00\xff\xc2\x00\x0b\x08\x00\x01\x00\x01\x01\x01\x11\x00\xff\xda\x00\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if picture, err := ReadImage(data); err == nil {
			if _, _, err := image.Decode(bytes.NewReader(picture.Data)); err != nil {
				t.Error(err)
			}
		}
	})
}
