package abi

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func TestAttrMatchesTheKernel(t *testing.T) {
	if size := unsafe.Sizeof(Attr{}); size != AttrSize {
		t.Errorf("Attr has %d bytes", size)
	}
	attr := Attr{Size: AttrSizeFirst, Flags: AttrDisabled | AttrSampleIDAll}
	attr.SetPrecise(2)
	// A big-endian compiler puts disabled in the top bit, and keeps precise_ip's two bits in order.
	if flags := attr.Append(nil, BigEndian)[40:44]; !bytes.Equal(flags, []byte{0x80, 0x01, 0x20, 0}) {
		t.Errorf("big-endian flags are % x", flags)
	}
}

func drawLayout(t *rapid.T) *Layout {
	return NewLayout(Order(rapid.Bool().Draw(t, "big")), Attr{
		SampleType:       SampleType(rapid.Uint64().Draw(t, "fields")*0x9e3779b97f4a7c15>>39) &^ SampleWeight,
		ReadFormat:       ReadFormat(rapid.Uint64Range(0, 31).Draw(t, "read")),
		BranchSampleType: rapid.SampledFrom([]BranchSampleType{0, BranchHardwareIndex, BranchCounters}).Draw(t, "branch"),
		SampleRegsUser:   0b1011, SampleRegsIntr: 0b100, Flags: AttrSampleIDAll,
	})
}

func TestAttrSurvivesEitherOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attr, order := drawLayout(t).Attr, Order(rapid.Bool().Draw(t, "order"))
		attr.Size, attr.Flags = rapid.SampledFrom([]uint32{112, 128, 176}).Draw(t, "size"), AttrFlags(rapid.Uint64().Draw(t, "flags"))
		if got := DecodeAttr(order, attr.Append(nil, order)); got != attr {
			t.Fatalf("got %+v, want %+v", got, attr)
		}
	})
}

// Small words make every count in a sample plausible, so most of these records decode.
func TestSampleIsTheSameAfterEncodingAndIsRefusedWhenCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLayout(t)
		words := rapid.SliceOfN(rapid.Uint64Range(0, 2), 80, 80).Draw(t, "words")
		var first, second Sample
		if !l.DecodeSample(EncodeWords(l.Order, nil, words).Bytes, &first) {
			return
		}
		record := l.AppendSample(nil, &first)
		if !l.DecodeSample(record, &second) || fmt.Sprint(first) != fmt.Sprint(second) {
			t.Fatalf("got %+v, want %+v", second, first)
		}
		if l.DecodeSample(record[:len(record)-1], &second) {
			t.Fatal("a sample with a byte missing was accepted")
		}
	})
}

func TestMmapSurvivesEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawLayout(t)
		want := Mmap{Pid: 3, Tid: 4, Start: 5, Len: 6, PgOff: 7, Inode: 8, Prot: ProtExec, Path: rapid.StringMatching(`/[a-z]{0,20}`).Draw(t, "path")}
		record := l.AppendMmap(nil, want, Origin{Time: 9})
		got, ok := l.Mmap(record)
		origin, _ := l.Trailer(record)
		if !ok || !reflect.DeepEqual(got, want) || len(record)%8 != 0 || (origin.Time == 9) != l.Attr.SampleType.Has(SampleTime) {
			t.Fatalf("got %+v at %+v, want %+v", got, origin, want)
		}
	})
}

func TestADeviceUnderAStrayFlagIsNoBuildID(t *testing.T) {
	l := NewLayout(Native, Attr{})
	for _, major := range []uint32{21, 254, 259} {
		want := Mmap{Pid: 3, Tid: 4, Start: 5, Len: 6, Major: major, Inode: 8, Generation: 9, Prot: ProtExec, Path: "/a"}
		record := l.AppendMmap(nil, want, Origin{})
		copy(record, Header{Type: RecordMmap2, Misc: MiscMmapBuildID, Size: uint16(len(record))}.Append(nil, Native))
		if got, ok := l.Mmap(record); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(uint64(1<<25-1), uint64(31), false, make([]byte, 300))
	f.Add(uint64(SampleCallchain|SampleRead), uint64(ReadGroup), true, bytes.Repeat([]byte{0xff}, 64))
	f.Fuzz(func(t *testing.T, fields, options uint64, big bool, record []byte) {
		l := NewLayout(Order(big), Attr{
			SampleType: SampleType(fields), ReadFormat: ReadFormat(options), BranchSampleType: BranchSampleType(options),
			SampleRegsUser: options >> 32, Flags: AttrFlags(options),
		})
		l.Mmap(record)
		l.Comm(record)
		l.Ksymbol(record)
		l.DeferredCallchain(record)
		l.Trailer(record)
		var s Sample
		if !l.DecodeSample(record, &s) {
			return
		}
		for i := range s.Read.Len() {
			s.Read.At(i)
		}
		for i := range s.Branches.Len() {
			s.Branches.At(i)
		}
		for i := range 64 {
			s.UserRegs.Get(i)
		}
		if size := len(s.Callchain.Bytes) + len(s.Raw) + len(s.UserStack) + 24*s.Branches.Len(); size > len(record) {
			t.Fatalf("%d bytes of fields came from a record of %d", size, len(record))
		}
	})
}
