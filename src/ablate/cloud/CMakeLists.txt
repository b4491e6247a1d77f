ablate_module(cloud ablate_study)
# It only waits for the network, so it is built for a short compile and not for speed.
target_compile_options(ablate_cloud PRIVATE -O0)
ablate_embed(cloud launch/watchdog.sh remote/container.sh remote/disks.sh remote/jobs.sh)
