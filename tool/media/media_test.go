package media

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/klippa-app/go-pdfium"

	"github.com/toolgate/toolgate/tool/media/mediatest"
)

func TestImagesFit(t *testing.T) {
	noise := image.NewGray(image.Rect(0, 0, 1200, 1200))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var noisy, photo bytes.Buffer
	if err := errors.Join(png.Encode(&noisy, noise), jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 4000, 20)), nil)); err != nil {
		t.Fatal(err)
	}
	exif := []byte("\xff\xe1\x00\x08Exif\x00\x00")
	for name, c := range map[string]struct {
		data   []byte
		format string
		width  int
	}{
		"small": {mediatest.PNG(10, 10), "png", 10},
		"wide":  {mediatest.PNG(9000, 2), "png", maxSide},
		"heavy": {noisy.Bytes(), "jpeg", 1200},
		"photo": {slices.Insert(photo.Bytes(), 2, exif...), "jpeg", maxSide},
	} {
		picture, err := ReadImage(c.data)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, format, err := image.Decode(bytes.NewReader(picture.Data))
		if err != nil || format != c.format || picture.MIMEType != "image/"+format || got.Bounds().Dx() != c.width || len(picture.Data) > maxImageBytes {
			t.Errorf("%s: %s, %v, %d bytes, %v", name, format, picture.Shown, len(picture.Data), err)
		}
		if bytes.Contains(picture.Data, exif) != (name == "photo") {
			t.Errorf("%s: the orientation is not as it was", name)
		}
	}
}

func TestHalvingAverages(t *testing.T) {
	source := image.NewRGBA(image.Rect(0, 0, 3841, 5))
	_, _ = rand.NewChaCha8([32]byte{}).Read(source.Pix)
	half := shrink(source, maxSide).(*image.RGBA)
	if size := half.Rect.Size(); size != image.Pt(1920, 2) {
		t.Fatalf("the size is %v", size)
	}
	for i, got := range half.Pix {
		at := source.PixOffset(i%half.Stride/4*2, i/half.Stride*2) + i%4
		sum := int(source.Pix[at]) + int(source.Pix[at+4]) + int(source.Pix[at+source.Stride]) + int(source.Pix[at+source.Stride+4])
		if want := (sum + 2) / 4; int(got) != want {
			t.Fatalf("byte %d is %d, want %d", i, got, want)
		}
	}
}

func TestBadImagesAreRefused(t *testing.T) {
	claim := func(width, height uint64, depth byte) []byte {
		data := mediatest.PNG(1, 1)
		binary.BigEndian.PutUint64(data[16:], width<<32|height)
		data[pngDepth] = depth
		binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
		return data
	}
	screen := mediatest.PNG(4000, 2)
	screen[len(screen)-20]++
	for want, data := range map[string][]byte{
		"50000x50000": claim(50_000, 50_000, 8),
		"60000000x1":  claim(60_000_000, 1, 8),
		"32 million":  claim(8000, 8000, 16),
		"7936x7936":   []byte("\xff\xd8\xff\xff\xc2\x00\x0b\x08\x1f\x00\x1f\x00\x01\x01\x11\x00\xff\xda\x00\x02"),
		"damaged":     mediatest.PNG(100, 100)[:60],
		"is damaged":  screen,
	} {
		if _, err := ReadImage(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// Whatever is passed on can be decoded.
func FuzzReadImage(f *testing.F) {
	f.Add(mediatest.PNG(4000, 2))
	f.Add([]byte("\xff\xd8\xff\xe1\x00\x08Exif\x00\x00\xff\xc2\x00\x0b\x08\x00\x01\x00\x01\x01\x01\x11\x00\xff\xda\x00\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		picture, err := ReadImage(data)
		if err != nil {
			return
		}
		if _, _, err := image.Decode(bytes.NewReader(picture.Data)); err != nil {
			t.Error(err)
		}
	})
}

func TestParsePages(t *testing.T) {
	for text, want := range map[string]Pages{"3": {3, 3}, "1 - 5": {1, 5}, "7-": {7, 26}, "0": {}, "5-1": {}, "1-21": {}, "x": {}, "-": {}} {
		if got, err := ParsePages(text); got != want || (err != nil) != (want == Pages{}) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestPDF(t *testing.T) {
	reader := NewPDFReader("")
	data := mediatest.PDF(append([]string{"The first page has words on it.", ""}, slices.Repeat([]string{"Another page of plain words."}, 10)...)...)
	document, err := reader.Read(t.Context(), data, Pages{})
	if err != nil {
		t.Fatal(err)
	}
	if document.Total != 12 || document.Shown != (Pages{1, 10}) || !strings.Contains(document.Blocks[0].Text, "first page has words") || Sniff(document.Blocks[2].Data) != Image {
		t.Errorf("got %v of %d: %.200v", document.Shown, document.Total, document.Blocks)
	}
	if _, err := reader.Read(t.Context(), data, Pages{13, 13}); err == nil || !strings.Contains(err.Error(), "has 12") {
		t.Errorf("past the end: %v", err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := reader.Read(cancelled, data, Pages{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	for want, data := range map[error][]byte{ErrPDFLocked: mediatest.LockedPDF(), ErrPDFDamaged: []byte("%PDF-1.4 junk")} {
		if _, err := reader.Read(t.Context(), data, Pages{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
	reader.engine = func() (pdfium.Pool, error) { return nil, errors.New("no memory") }
	if _, err := reader.Read(t.Context(), data, Pages{}); !errors.Is(err, ErrPDFEngine) {
		t.Errorf("with no engine: %v", err)
	}
}

func TestEngineMemoryIsCopiedLittle(t *testing.T) {
	const limit = 128 << 20
	memory, allocated, last := newEngineMemory(0, limit), 0, 0
	memory.Reallocate(1)[0] = 7
	for size := uint64(1 << 20); size <= limit; size += 1 << 20 {
		data := memory.Reallocate(size)
		if len(data) != int(size) || data[0] != 7 {
			t.Fatalf("at %d bytes it has %d, or lost its content", size, len(data))
		}
		if cap(data) != last {
			allocated, last = allocated+cap(data), cap(data)
		}
	}
	if allocated > limit+192<<20 {
		t.Errorf("%d MB were allocated", allocated>>20)
	}
}

func BenchmarkTwentyOf200Pages(b *testing.B) {
	reader := NewPDFReader("")
	data := mediatest.PDF(slices.Repeat([]string{strings.Repeat("A line of sixty letters or so, as a report would have it.\n", 50)}, 200)...)
	if _, err := reader.engine(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if _, err := reader.Read(b.Context(), data, Pages{101, 120}); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzParsePages(f *testing.F) {
	for _, seed := range []string{"3", "1 - 5", "7-", "9223372036854775807-", "1--2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pages, err := ParsePages(text)
		if err == nil && text != "" && (pages.First < 1 || pages.Last < pages.First || pages.Last-pages.First >= maxPages) {
			t.Errorf("%q gives %v", text, pages)
		}
	})
}
