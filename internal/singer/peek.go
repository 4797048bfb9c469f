package singer

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// The types of the messages that every target knows.
const (
	TypeSchema          = "SCHEMA"
	TypeRecord          = "RECORD"
	TypeState           = "STATE"
	TypeActivateVersion = "ACTIVATE_VERSION"
	TypeBatch           = "BATCH"
)

// Head is the start of a message.
type Head struct {
	Type string
	// Stream is empty for a STATE.
	Stream string
	// Length counts the bytes that every message of this type and stream starts with.
	Length int
}

// Peek reads the start of a line that this package wrote.
func Peek(line []byte) Head {
	rest, _ := bytes.CutPrefix(line, []byte(`{"type":"`))
	messageType, rest, _ := bytes.Cut(rest, []byte(`",`))
	head := Head{Type: string(messageType)}
	if name, hasStream := bytes.CutPrefix(rest, []byte(`"stream":`)); hasStream {
		end := 1
		for ; name[end] != '"'; end++ {
			if name[end] == '\\' {
				end++
			}
		}
		if head.Stream, rest = string(name[1:end]), name[end+1:]; bytes.IndexByte(name[:end], '\\') >= 0 {
			var unescaped string
			_ = json.Unmarshal(name[:end+1], &unescaped) // Quote wrote it.
			head.Stream = unescaped
		}
	}
	head.Length = len(line) - len(rest)
	return head
}

// VersionOf gives the version of a RECORD or an ACTIVATE_VERSION that this package wrote, or 0.
func VersionOf(line []byte) int64 {
	end := bytes.LastIndex(line, []byte(`,"time_extracted":"`))
	if end < 0 {
		end = bytes.LastIndexByte(line, '}')
	}
	before := bytes.TrimRight(line[:end], "0123456789")
	if !bytes.HasSuffix(before, []byte(`,"version":`)) {
		return 0
	}
	version, _ := strconv.ParseInt(string(line[len(before):end]), 10, 64) // It was written from one.
	return version
}

// StateLine gives the STATE message for a one-line JSON value.
func StateLine(value []byte) []byte {
	return bytes.Join([][]byte{[]byte(stateHead), value, []byte(stateTail)}, nil)
}

// StateValue undoes StateLine.
func StateValue(line []byte) []byte { return line[len(stateHead) : len(line)-len(stateTail)] }

const stateHead, stateTail = `{"type":"STATE","value":`, "}\n"
