package settings

import (
	"fmt"
	"strings"

	"tap-mysql/internal/textfile"
)

// An unknown key is ignored, except where that could leave a mask out. Such a key stays among the values until they are decoded.

// mayConcernMask reports whether an object's unknown key may be a mask in the wrong place, or stands beside one.
func (s *setting) mayConcernMask(object map[string]any, key string) bool {
	if s == root() {
		return holdsMask(map[string]any{key: object[key]}) || textfile.Nearest(key, []string{"mask_secret"}) != ""
	}
	return s.IsStrict || s == root().property("streams").Entries && holdsMask(object)
}

func holdsMask(value any) bool {
	object, _ := value.(map[string]any)
	for key, inner := range object {
		if key == "mask" || strings.HasSuffix(key, ".mask") || holdsMask(inner) {
			return true
		}
	}
	return false
}

// refuseUnknown finds the keys that were kept for that reason.
func (s *setting) refuseUnknown(prefix string, object map[string]any) error {
	if s.Properties == nil && s.Entries == nil {
		return nil
	}
	for _, key := range sortedKeys(object) {
		member := s.property(key)
		if member == nil {
			return fmt.Errorf("unknown key %.200q, which cannot be ignored because a mask may depend on it; %s", prefix+key,
				textfile.Suggest(key, s.names(), `write masks as {"streams": {STREAM: {"columns": {COLUMN: {"mask": "hash"}}}}}`))
		}
		if inner, isObject := object[key].(map[string]any); isObject {
			if err := member.refuseUnknown(prefix+key+".", inner); err != nil {
				return err
			}
		}
	}
	return nil
}

// keepStrict gives what stands for a strict setting that was left empty: an object, or what validation will refuse.
func keepStrict(written any) any {
	if _, isObject := written.(map[string]any); isObject {
		return map[string]any{}
	}
	return written
}
