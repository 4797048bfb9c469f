package convert

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"tap-mysql/internal/spec"
)

const (
	hashLength = 2 * sha256.Size
	// midnight completes a date to an instant.
	midnight = "T00:00:00+00:00"
)

func (c *Conversion) addMask() error {
	switch mask := c.options.Mask; {
	case mask == "":
	case mask == spec.Hash:
		c.spellBytes()
		c.stages, c.to = append(c.stages, c.secret.newHasher), textForm
	case c.inKey:
		return fmt.Errorf("mask %s %w", mask, ErrMergesKeys)
	case mask == spec.Blank:
		c.to = nullForm
	case mask == spec.Last4:
		c.spellBytes()
		c.add(textForm, keepLast4)
	case c.from == dateForm:
		c.add(c.to, keepYear("-01-01"))
	case c.from == instantForm:
		c.add(c.to, keepYear("-01-01"+midnight))
	default:
		return c.misfit("mask year", "a date")
	}
	return nil
}

func (s Secret) newHasher() stage {
	if !s.IsSet() {
		return func(dst, text []byte) ([]byte, error) {
			sum := sha256.Sum256(text)
			return hex.AppendEncode(dst, sum[:]), nil
		}
	}
	mac, sum := hmac.New(sha256.New, []byte(s.text)), make([]byte, 0, sha256.Size)
	return func(dst, text []byte) ([]byte, error) {
		mac.Reset()
		mac.Write(text)
		return hex.AppendEncode(dst, mac.Sum(sum)), nil
	}
}

func keepYear(rest string) stage {
	return func(dst, text []byte) ([]byte, error) {
		return append(append(dst, text[:len("2024")]...), rest...), nil
	}
}

func keepLast4(dst, text []byte) ([]byte, error) {
	const shown = 4
	stars, tail := utf8.RuneCount(text), len(text)
	if stars > shown {
		stars -= shown
		for range shown {
			_, size := utf8.DecodeLastRune(text[:tail])
			tail -= size
		}
	}
	for range stars {
		dst = append(dst, '*')
	}
	return append(dst, text[tail:]...), nil
}
