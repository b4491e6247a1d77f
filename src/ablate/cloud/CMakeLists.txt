# It only waits for the network, so it is built for a short compile and not for speed.
ablate_module(cloud ablate_study KIND unoptimized)
ablate_embed(cloud launch/watchdog.sh remote/container.sh remote/disks.sh remote/jobs.sh remote/provide.sh)
