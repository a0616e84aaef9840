package abi

// Offsets in struct bpf_prog_info.
const (
	BPFInfoID                = 4
	BPFInfoTag               = 8
	BPFInfoCodeSize          = 16
	BPFInfoCode              = 24
	BPFInfoName              = 64
	BPFInfoFunctionCount     = 104
	BPFInfoSizeCount         = 108
	BPFInfoAddresses         = 112
	BPFInfoSizes             = 120
	BPFInfoBTF               = 128
	BPFInfoTypeStride        = 132
	BPFInfoTypes             = 136
	BPFInfoTypeCount         = 144
	BPFInfoLineCount         = 148
	BPFInfoLines             = 152
	BPFInfoLineAddresses     = 160
	BPFInfoLineAddressCount  = 168
	BPFInfoLineStride        = 172
	BPFInfoLineAddressStride = 176
	BPFInfoTagCount          = 180
	BPFInfoTags              = 184
	BPFInfoSize              = 192
)

// BPFProgram is a loaded program. Info is a struct bpf_prog_info, whose pointers are offsets into Data.
// Arrays has a bit for each pointer that is in use, in the order of the struct.
type BPFProgram struct {
	Arrays     uint64
	Info, Data []byte
}
