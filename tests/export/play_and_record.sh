#!/usr/bin/env bash
# Under tools/virtual-audio: play in.wav into the sink $1 while recording the source $2 as out.f32.
set -euo pipefail
parec --device "$2" --latency-msec 200 --raw --format float32le --rate 48000 --channels 1 >out.f32 &
recorder=$!
trap 'kill $recorder' EXIT
until [ -s out.f32 ]; do
    kill -0 $recorder
    sleep 0.05
done
paplay --device "$1" --latency-msec 500 in.wav
