package sampling

import (
	"fmt"

	"github.com/ortgo/ortgo/internal/backend"
	"github.com/ortgo/ortgo/internal/base/limit"
	"github.com/ortgo/ortgo/internal/compiler/ir"
	"github.com/ortgo/ortgo/providers/cpu/internal/bind"
	"github.com/ortgo/ortgo/providers/cpu/internal/kernels/picture"
)

func init() { bind.Register("ImageDecoder", bind.Exact, bind.Simple(decodeImage)) }

func decodeImage(c *backend.Call) error {
	if c.In[0].Rank() != 1 {
		return fmt.Errorf("the stream has shape %v, but must be a vector", c.In[0].Dims)
	}
	image, err := picture.Decode(c.Team, ir.Data[byte](c.In[0]), func(width, height int) error {
		if err := limit.Check("ImagePixels", c.Limits.ImagePixels, limit.Product(width, height)); err != nil {
			return err
		}
		const bytesPerPixel = 20 // a progressive JPEG keeps four planes of coefficients
		return c.ReserveTables(limit.Product(width, height, bytesPerPixel))
	})
	if err != nil {
		return err
	}
	format := map[string]picture.Format{"RGB": picture.RGB, "BGR": picture.BGR, "Grayscale": picture.Grey}[c.Text("pixel_format")]
	if err := c.Resize(0, image.Bounds().Dy(), image.Bounds().Dx(), format.Channels()); err != nil {
		return err
	}
	picture.Flatten(c.Team, ir.Data[byte](c.Out[0]), image, format)
	return nil
}
