// The OpenTelemetry Collector's OTLP receiver, on the address given. It prints what it has decoded, a request a line.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func show(line []byte, err error) error {
	fmt.Printf("%s\n", line)
	return err
}

func main() {
	ctx := context.Background()
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	check(confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": os.Args[1]}).Unmarshal(config))
	settings := receivertest.NewNopSettings(factory.Type())
	spans := must(consumer.NewTraces(func(_ context.Context, data ptrace.Traces) error {
		return show(new(ptrace.JSONMarshaler).MarshalTraces(data))
	}))
	logs := must(consumer.NewLogs(func(_ context.Context, data plog.Logs) error {
		return show(new(plog.JSONMarshaler).MarshalLogs(data))
	}))
	// Both signals share one receiver.
	must(factory.CreateTraces(ctx, settings, config, spans))
	check(must(factory.CreateLogs(ctx, settings, config, logs)).Start(ctx, componenttest.NewNopHost()))
	fmt.Fprintln(os.Stderr, "ready")
	must(io.ReadAll(os.Stdin))
}
