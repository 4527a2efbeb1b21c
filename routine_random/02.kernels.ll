declare void @has_avx2()

declare void @memcpy()

define internal i64 @_fill2(i64 %p0, i64 %p1, i64 %p2, i64 %p3, i64 %p4, i64 %p5) #0 "target-features"="+avx2"{
%s0 = alloca [8 x i64], align 16
%s2 = alloca i64
%s197 = alloca i64
%v1 = and i64 %p4, -256
store i64 0, ptr %s2, align 1
br label %b3
b3:
%v5 = load i64, ptr %s2, align 1
%v6 = icmp slt i64 %v5, %v1
br i1 %v6, label %b7, label %b4
b7:
%v8 = load i64, ptr %s2, align 1
%v10 = sdiv i64 %v8, 16
%v11 = add i64 %p3, %v10
%v12 = insertelement <1 x i64> poison, i64 %v11, i32 0
%v13 = shufflevector <1 x i64> %v12, <1 x i64> poison, <16 x i32> zeroinitializer
%v14 = add <16 x i64> %v13, <i64 0, i64 2, i64 1, i64 3, i64 4, i64 6, i64 5, i64 7, i64 8, i64 10, i64 9, i64 11, i64 12, i64 14, i64 13, i64 15>
%v15 = insertelement <1 x i64> poison, i64 %p1, i32 0
%v16 = shufflevector <1 x i64> %v15, <1 x i64> poison, <16 x i32> zeroinitializer
%v17 = add <16 x i64> %v16, %v14
%v18 = and <16 x i64> %v17, splat (i64 4294967295)
%v19 = mul <16 x i64> %v18, splat (i64 3528531795)
%v20 = lshr <16 x i64> %v19, splat (i64 32)
%v21 = icmp ult <16 x i64> %v17, %v14
%v22 = zext <16 x i1> %v21 to <16 x i64>
%v23 = insertelement <1 x i64> poison, i64 %p2, i32 0
%v24 = shufflevector <1 x i64> %v23, <1 x i64> poison, <16 x i32> zeroinitializer
%v25 = add <16 x i64> %v24, %v22
%v26 = lshr <16 x i64> %v25, splat (i64 32)
%v27 = lshr i64 %p0, 32
%v28 = add i64 %v27, 0
%v29 = insertelement <1 x i64> poison, i64 %v28, i32 0
%v30 = shufflevector <1 x i64> %v29, <1 x i64> poison, <16 x i32> zeroinitializer
%v31 = xor <16 x i64> %v26, %v30
%v32 = xor <16 x i64> %v20, %v31
%v33 = and <16 x i64> %v32, splat (i64 4294967295)
%v34 = mul <16 x i64> %v33, splat (i64 3449720151)
%v35 = lshr <16 x i64> %v34, splat (i64 32)
%v36 = and <16 x i64> %v25, splat (i64 4294967295)
%v37 = mul <16 x i64> %v36, splat (i64 3449720151)
%v38 = add i64 %p0, 2654435769
%v39 = insertelement <1 x i64> poison, i64 %v38, i32 0
%v40 = shufflevector <1 x i64> %v39, <1 x i64> poison, <16 x i32> zeroinitializer
%v41 = xor <16 x i64> %v37, %v40
%v42 = xor <16 x i64> %v35, %v41
%v43 = and <16 x i64> %v42, splat (i64 4294967295)
%v44 = mul <16 x i64> %v43, splat (i64 3528531795)
%v45 = lshr <16 x i64> %v44, splat (i64 32)
%v46 = lshr <16 x i64> %v37, splat (i64 32)
%v47 = lshr <16 x i64> %v17, splat (i64 32)
%v48 = add i64 %p0, 0
%v49 = insertelement <1 x i64> poison, i64 %v48, i32 0
%v50 = shufflevector <1 x i64> %v49, <1 x i64> poison, <16 x i32> zeroinitializer
%v51 = xor <16 x i64> %v47, %v50
%v52 = xor <16 x i64> %v46, %v51
%v53 = and <16 x i64> %v52, splat (i64 4294967295)
%v54 = mul <16 x i64> %v53, splat (i64 3528531795)
%v55 = add i64 %v27, 6288268554
%v56 = insertelement <1 x i64> poison, i64 %v55, i32 0
%v57 = shufflevector <1 x i64> %v56, <1 x i64> poison, <16 x i32> zeroinitializer
%v58 = xor <16 x i64> %v54, %v57
%v59 = xor <16 x i64> %v45, %v58
%v60 = and <16 x i64> %v59, splat (i64 4294967295)
%v61 = mul <16 x i64> %v60, splat (i64 3449720151)
%v62 = lshr <16 x i64> %v61, splat (i64 32)
%v63 = lshr <16 x i64> %v54, splat (i64 32)
%v64 = add i64 %v27, 3144134277
%v65 = insertelement <1 x i64> poison, i64 %v64, i32 0
%v66 = shufflevector <1 x i64> %v65, <1 x i64> poison, <16 x i32> zeroinitializer
%v67 = xor <16 x i64> %v19, %v66
%v68 = xor <16 x i64> %v63, %v67
%v69 = and <16 x i64> %v68, splat (i64 4294967295)
%v70 = mul <16 x i64> %v69, splat (i64 3449720151)
%v71 = add i64 %p0, 7963307307
%v72 = insertelement <1 x i64> poison, i64 %v71, i32 0
%v73 = shufflevector <1 x i64> %v72, <1 x i64> poison, <16 x i32> zeroinitializer
%v74 = xor <16 x i64> %v70, %v73
%v75 = xor <16 x i64> %v62, %v74
%v76 = and <16 x i64> %v75, splat (i64 4294967295)
%v77 = mul <16 x i64> %v76, splat (i64 3528531795)
%v78 = lshr <16 x i64> %v77, splat (i64 32)
%v79 = lshr <16 x i64> %v70, splat (i64 32)
%v80 = add i64 %p0, 5308871538
%v81 = insertelement <1 x i64> poison, i64 %v80, i32 0
%v82 = shufflevector <1 x i64> %v81, <1 x i64> poison, <16 x i32> zeroinitializer
%v83 = xor <16 x i64> %v34, %v82
%v84 = xor <16 x i64> %v79, %v83
%v85 = and <16 x i64> %v84, splat (i64 4294967295)
%v86 = mul <16 x i64> %v85, splat (i64 3528531795)
%v87 = add i64 %v27, 12576537108
%v88 = insertelement <1 x i64> poison, i64 %v87, i32 0
%v89 = shufflevector <1 x i64> %v88, <1 x i64> poison, <16 x i32> zeroinitializer
%v90 = xor <16 x i64> %v86, %v89
%v91 = xor <16 x i64> %v78, %v90
%v92 = and <16 x i64> %v91, splat (i64 4294967295)
%v93 = mul <16 x i64> %v92, splat (i64 3449720151)
%v94 = lshr <16 x i64> %v93, splat (i64 32)
%v95 = lshr <16 x i64> %v86, splat (i64 32)
%v96 = add i64 %v27, 9432402831
%v97 = insertelement <1 x i64> poison, i64 %v96, i32 0
%v98 = shufflevector <1 x i64> %v97, <1 x i64> poison, <16 x i32> zeroinitializer
%v99 = xor <16 x i64> %v44, %v98
%v100 = xor <16 x i64> %v95, %v99
%v101 = and <16 x i64> %v100, splat (i64 4294967295)
%v102 = mul <16 x i64> %v101, splat (i64 3449720151)
%v103 = add i64 %p0, 13272178845
%v104 = insertelement <1 x i64> poison, i64 %v103, i32 0
%v105 = shufflevector <1 x i64> %v104, <1 x i64> poison, <16 x i32> zeroinitializer
%v106 = xor <16 x i64> %v102, %v105
%v107 = xor <16 x i64> %v94, %v106
%v108 = and <16 x i64> %v107, splat (i64 4294967295)
%v109 = mul <16 x i64> %v108, splat (i64 3528531795)
%v110 = lshr <16 x i64> %v109, splat (i64 32)
%v111 = lshr <16 x i64> %v102, splat (i64 32)
%v112 = add i64 %p0, 10617743076
%v113 = insertelement <1 x i64> poison, i64 %v112, i32 0
%v114 = shufflevector <1 x i64> %v113, <1 x i64> poison, <16 x i32> zeroinitializer
%v115 = xor <16 x i64> %v61, %v114
%v116 = xor <16 x i64> %v111, %v115
%v117 = and <16 x i64> %v116, splat (i64 4294967295)
%v118 = mul <16 x i64> %v117, splat (i64 3528531795)
%v119 = add i64 %v27, 18864805662
%v120 = insertelement <1 x i64> poison, i64 %v119, i32 0
%v121 = shufflevector <1 x i64> %v120, <1 x i64> poison, <16 x i32> zeroinitializer
%v122 = xor <16 x i64> %v118, %v121
%v123 = xor <16 x i64> %v110, %v122
%v124 = and <16 x i64> %v123, splat (i64 4294967295)
%v125 = mul <16 x i64> %v124, splat (i64 3449720151)
%v126 = lshr <16 x i64> %v125, splat (i64 32)
%v127 = lshr <16 x i64> %v118, splat (i64 32)
%v128 = add i64 %v27, 15720671385
%v129 = insertelement <1 x i64> poison, i64 %v128, i32 0
%v130 = shufflevector <1 x i64> %v129, <1 x i64> poison, <16 x i32> zeroinitializer
%v131 = xor <16 x i64> %v77, %v130
%v132 = xor <16 x i64> %v127, %v131
%v133 = and <16 x i64> %v132, splat (i64 4294967295)
%v134 = mul <16 x i64> %v133, splat (i64 3449720151)
%v135 = add i64 %p0, 18581050383
%v136 = insertelement <1 x i64> poison, i64 %v135, i32 0
%v137 = shufflevector <1 x i64> %v136, <1 x i64> poison, <16 x i32> zeroinitializer
%v138 = xor <16 x i64> %v134, %v137
%v139 = xor <16 x i64> %v126, %v138
%v140 = and <16 x i64> %v139, splat (i64 4294967295)
%v141 = mul <16 x i64> %v140, splat (i64 3528531795)
%v142 = lshr <16 x i64> %v141, splat (i64 32)
%v143 = lshr <16 x i64> %v134, splat (i64 32)
%v144 = add i64 %p0, 15926614614
%v145 = insertelement <1 x i64> poison, i64 %v144, i32 0
%v146 = shufflevector <1 x i64> %v145, <1 x i64> poison, <16 x i32> zeroinitializer
%v147 = xor <16 x i64> %v93, %v146
%v148 = xor <16 x i64> %v143, %v147
%v149 = and <16 x i64> %v148, splat (i64 4294967295)
%v150 = mul <16 x i64> %v149, splat (i64 3528531795)
%v151 = add i64 %v27, 25153074216
%v152 = insertelement <1 x i64> poison, i64 %v151, i32 0
%v153 = shufflevector <1 x i64> %v152, <1 x i64> poison, <16 x i32> zeroinitializer
%v154 = xor <16 x i64> %v150, %v153
%v155 = xor <16 x i64> %v142, %v154
%v156 = and <16 x i64> %v155, splat (i64 4294967295)
%v157 = mul <16 x i64> %v156, splat (i64 3449720151)
%v158 = lshr <16 x i64> %v157, splat (i64 32)
%v159 = lshr <16 x i64> %v150, splat (i64 32)
%v160 = add i64 %v27, 22008939939
%v161 = insertelement <1 x i64> poison, i64 %v160, i32 0
%v162 = shufflevector <1 x i64> %v161, <1 x i64> poison, <16 x i32> zeroinitializer
%v163 = xor <16 x i64> %v109, %v162
%v164 = xor <16 x i64> %v159, %v163
%v165 = and <16 x i64> %v164, splat (i64 4294967295)
%v166 = mul <16 x i64> %v165, splat (i64 3449720151)
%v167 = add i64 %p0, 23889921921
%v168 = insertelement <1 x i64> poison, i64 %v167, i32 0
%v169 = shufflevector <1 x i64> %v168, <1 x i64> poison, <16 x i32> zeroinitializer
%v170 = xor <16 x i64> %v166, %v169
%v171 = xor <16 x i64> %v158, %v170
%v172 = and <16 x i64> %v171, splat (i64 4294967295)
%v173 = shl <16 x i64> %v157, splat (i64 32)
%v174 = or <16 x i64> %v172, %v173
%v175 = lshr <16 x i64> %v166, splat (i64 32)
%v176 = add i64 %p0, 21235486152
%v177 = insertelement <1 x i64> poison, i64 %v176, i32 0
%v178 = shufflevector <1 x i64> %v177, <1 x i64> poison, <16 x i32> zeroinitializer
%v179 = xor <16 x i64> %v125, %v178
%v180 = xor <16 x i64> %v175, %v179
%v181 = and <16 x i64> %v180, splat (i64 4294967295)
%v182 = mul <16 x i64> %v181, splat (i64 3528531795)
%v183 = lshr <16 x i64> %v182, splat (i64 32)
%v184 = add i64 %v27, 28297208493
%v185 = insertelement <1 x i64> poison, i64 %v184, i32 0
%v186 = shufflevector <1 x i64> %v185, <1 x i64> poison, <16 x i32> zeroinitializer
%v187 = xor <16 x i64> %v141, %v186
%v188 = xor <16 x i64> %v183, %v187
%v189 = and <16 x i64> %v188, splat (i64 4294967295)
%v190 = shl <16 x i64> %v182, splat (i64 32)
%v191 = or <16 x i64> %v189, %v190
%v192 = shufflevector <16 x i64> %v174, <16 x i64> %v191, <32 x i32> <i32 0, i32 16, i32 2, i32 18, i32 1, i32 17, i32 3, i32 19, i32 4, i32 20, i32 6, i32 22, i32 5, i32 21, i32 7, i32 23, i32 8, i32 24, i32 10, i32 26, i32 9, i32 25, i32 11, i32 27, i32 12, i32 28, i32 14, i32 30, i32 13, i32 29, i32 15, i32 31>
%v193 = add i64 %p5, %v8
%v194 = inttoptr i64 %v193 to ptr
store <32 x i64> %v192, ptr %v194, align 1
br label %b9
b9:
%v195 = load i64, ptr %s2, align 1
%v196 = add i64 %v195, 256
store i64 %v196, ptr %s2, align 1
br label %b3
b4:
store i64 %v1, ptr %s197, align 1
br label %b198
b198:
%v200 = load i64, ptr %s197, align 1
%v201 = icmp slt i64 %v200, %p4
br i1 %v201, label %b202, label %b199
b202:
%v203 = load i64, ptr %s197, align 1
%v205 = sdiv i64 %v203, 16
%v206 = add i64 %p3, %v205
%v207 = insertelement <1 x i64> poison, i64 %v206, i32 0
%v208 = shufflevector <1 x i64> %v207, <1 x i64> poison, <4 x i32> zeroinitializer
%v209 = add <4 x i64> %v208, <i64 0, i64 2, i64 1, i64 3>
%v210 = insertelement <1 x i64> poison, i64 %p1, i32 0
%v211 = shufflevector <1 x i64> %v210, <1 x i64> poison, <4 x i32> zeroinitializer
%v212 = add <4 x i64> %v211, %v209
%v213 = and <4 x i64> %v212, splat (i64 4294967295)
%v214 = mul <4 x i64> %v213, splat (i64 3528531795)
%v215 = lshr <4 x i64> %v214, splat (i64 32)
%v216 = icmp ult <4 x i64> %v212, %v209
%v217 = zext <4 x i1> %v216 to <4 x i64>
%v218 = insertelement <1 x i64> poison, i64 %p2, i32 0
%v219 = shufflevector <1 x i64> %v218, <1 x i64> poison, <4 x i32> zeroinitializer
%v220 = add <4 x i64> %v219, %v217
%v221 = lshr <4 x i64> %v220, splat (i64 32)
%v222 = lshr i64 %p0, 32
%v223 = add i64 %v222, 0
%v224 = insertelement <1 x i64> poison, i64 %v223, i32 0
%v225 = shufflevector <1 x i64> %v224, <1 x i64> poison, <4 x i32> zeroinitializer
%v226 = xor <4 x i64> %v221, %v225
%v227 = xor <4 x i64> %v215, %v226
%v228 = and <4 x i64> %v227, splat (i64 4294967295)
%v229 = mul <4 x i64> %v228, splat (i64 3449720151)
%v230 = lshr <4 x i64> %v229, splat (i64 32)
%v231 = and <4 x i64> %v220, splat (i64 4294967295)
%v232 = mul <4 x i64> %v231, splat (i64 3449720151)
%v233 = add i64 %p0, 2654435769
%v234 = insertelement <1 x i64> poison, i64 %v233, i32 0
%v235 = shufflevector <1 x i64> %v234, <1 x i64> poison, <4 x i32> zeroinitializer
%v236 = xor <4 x i64> %v232, %v235
%v237 = xor <4 x i64> %v230, %v236
%v238 = and <4 x i64> %v237, splat (i64 4294967295)
%v239 = mul <4 x i64> %v238, splat (i64 3528531795)
%v240 = lshr <4 x i64> %v239, splat (i64 32)
%v241 = lshr <4 x i64> %v232, splat (i64 32)
%v242 = lshr <4 x i64> %v212, splat (i64 32)
%v243 = add i64 %p0, 0
%v244 = insertelement <1 x i64> poison, i64 %v243, i32 0
%v245 = shufflevector <1 x i64> %v244, <1 x i64> poison, <4 x i32> zeroinitializer
%v246 = xor <4 x i64> %v242, %v245
%v247 = xor <4 x i64> %v241, %v246
%v248 = and <4 x i64> %v247, splat (i64 4294967295)
%v249 = mul <4 x i64> %v248, splat (i64 3528531795)
%v250 = add i64 %v222, 6288268554
%v251 = insertelement <1 x i64> poison, i64 %v250, i32 0
%v252 = shufflevector <1 x i64> %v251, <1 x i64> poison, <4 x i32> zeroinitializer
%v253 = xor <4 x i64> %v249, %v252
%v254 = xor <4 x i64> %v240, %v253
%v255 = and <4 x i64> %v254, splat (i64 4294967295)
%v256 = mul <4 x i64> %v255, splat (i64 3449720151)
%v257 = lshr <4 x i64> %v256, splat (i64 32)
%v258 = lshr <4 x i64> %v249, splat (i64 32)
%v259 = add i64 %v222, 3144134277
%v260 = insertelement <1 x i64> poison, i64 %v259, i32 0
%v261 = shufflevector <1 x i64> %v260, <1 x i64> poison, <4 x i32> zeroinitializer
%v262 = xor <4 x i64> %v214, %v261
%v263 = xor <4 x i64> %v258, %v262
%v264 = and <4 x i64> %v263, splat (i64 4294967295)
%v265 = mul <4 x i64> %v264, splat (i64 3449720151)
%v266 = add i64 %p0, 7963307307
%v267 = insertelement <1 x i64> poison, i64 %v266, i32 0
%v268 = shufflevector <1 x i64> %v267, <1 x i64> poison, <4 x i32> zeroinitializer
%v269 = xor <4 x i64> %v265, %v268
%v270 = xor <4 x i64> %v257, %v269
%v271 = and <4 x i64> %v270, splat (i64 4294967295)
%v272 = mul <4 x i64> %v271, splat (i64 3528531795)
%v273 = lshr <4 x i64> %v272, splat (i64 32)
%v274 = lshr <4 x i64> %v265, splat (i64 32)
%v275 = add i64 %p0, 5308871538
%v276 = insertelement <1 x i64> poison, i64 %v275, i32 0
%v277 = shufflevector <1 x i64> %v276, <1 x i64> poison, <4 x i32> zeroinitializer
%v278 = xor <4 x i64> %v229, %v277
%v279 = xor <4 x i64> %v274, %v278
%v280 = and <4 x i64> %v279, splat (i64 4294967295)
%v281 = mul <4 x i64> %v280, splat (i64 3528531795)
%v282 = add i64 %v222, 12576537108
%v283 = insertelement <1 x i64> poison, i64 %v282, i32 0
%v284 = shufflevector <1 x i64> %v283, <1 x i64> poison, <4 x i32> zeroinitializer
%v285 = xor <4 x i64> %v281, %v284
%v286 = xor <4 x i64> %v273, %v285
%v287 = and <4 x i64> %v286, splat (i64 4294967295)
%v288 = mul <4 x i64> %v287, splat (i64 3449720151)
%v289 = lshr <4 x i64> %v288, splat (i64 32)
%v290 = lshr <4 x i64> %v281, splat (i64 32)
%v291 = add i64 %v222, 9432402831
%v292 = insertelement <1 x i64> poison, i64 %v291, i32 0
%v293 = shufflevector <1 x i64> %v292, <1 x i64> poison, <4 x i32> zeroinitializer
%v294 = xor <4 x i64> %v239, %v293
%v295 = xor <4 x i64> %v290, %v294
%v296 = and <4 x i64> %v295, splat (i64 4294967295)
%v297 = mul <4 x i64> %v296, splat (i64 3449720151)
%v298 = add i64 %p0, 13272178845
%v299 = insertelement <1 x i64> poison, i64 %v298, i32 0
%v300 = shufflevector <1 x i64> %v299, <1 x i64> poison, <4 x i32> zeroinitializer
%v301 = xor <4 x i64> %v297, %v300
%v302 = xor <4 x i64> %v289, %v301
%v303 = and <4 x i64> %v302, splat (i64 4294967295)
%v304 = mul <4 x i64> %v303, splat (i64 3528531795)
%v305 = lshr <4 x i64> %v304, splat (i64 32)
%v306 = lshr <4 x i64> %v297, splat (i64 32)
%v307 = add i64 %p0, 10617743076
%v308 = insertelement <1 x i64> poison, i64 %v307, i32 0
%v309 = shufflevector <1 x i64> %v308, <1 x i64> poison, <4 x i32> zeroinitializer
%v310 = xor <4 x i64> %v256, %v309
%v311 = xor <4 x i64> %v306, %v310
%v312 = and <4 x i64> %v311, splat (i64 4294967295)
%v313 = mul <4 x i64> %v312, splat (i64 3528531795)
%v314 = add i64 %v222, 18864805662
%v315 = insertelement <1 x i64> poison, i64 %v314, i32 0
%v316 = shufflevector <1 x i64> %v315, <1 x i64> poison, <4 x i32> zeroinitializer
%v317 = xor <4 x i64> %v313, %v316
%v318 = xor <4 x i64> %v305, %v317
%v319 = and <4 x i64> %v318, splat (i64 4294967295)
%v320 = mul <4 x i64> %v319, splat (i64 3449720151)
%v321 = lshr <4 x i64> %v320, splat (i64 32)
%v322 = lshr <4 x i64> %v313, splat (i64 32)
%v323 = add i64 %v222, 15720671385
%v324 = insertelement <1 x i64> poison, i64 %v323, i32 0
%v325 = shufflevector <1 x i64> %v324, <1 x i64> poison, <4 x i32> zeroinitializer
%v326 = xor <4 x i64> %v272, %v325
%v327 = xor <4 x i64> %v322, %v326
%v328 = and <4 x i64> %v327, splat (i64 4294967295)
%v329 = mul <4 x i64> %v328, splat (i64 3449720151)
%v330 = add i64 %p0, 18581050383
%v331 = insertelement <1 x i64> poison, i64 %v330, i32 0
%v332 = shufflevector <1 x i64> %v331, <1 x i64> poison, <4 x i32> zeroinitializer
%v333 = xor <4 x i64> %v329, %v332
%v334 = xor <4 x i64> %v321, %v333
%v335 = and <4 x i64> %v334, splat (i64 4294967295)
%v336 = mul <4 x i64> %v335, splat (i64 3528531795)
%v337 = lshr <4 x i64> %v336, splat (i64 32)
%v338 = lshr <4 x i64> %v329, splat (i64 32)
%v339 = add i64 %p0, 15926614614
%v340 = insertelement <1 x i64> poison, i64 %v339, i32 0
%v341 = shufflevector <1 x i64> %v340, <1 x i64> poison, <4 x i32> zeroinitializer
%v342 = xor <4 x i64> %v288, %v341
%v343 = xor <4 x i64> %v338, %v342
%v344 = and <4 x i64> %v343, splat (i64 4294967295)
%v345 = mul <4 x i64> %v344, splat (i64 3528531795)
%v346 = add i64 %v222, 25153074216
%v347 = insertelement <1 x i64> poison, i64 %v346, i32 0
%v348 = shufflevector <1 x i64> %v347, <1 x i64> poison, <4 x i32> zeroinitializer
%v349 = xor <4 x i64> %v345, %v348
%v350 = xor <4 x i64> %v337, %v349
%v351 = and <4 x i64> %v350, splat (i64 4294967295)
%v352 = mul <4 x i64> %v351, splat (i64 3449720151)
%v353 = lshr <4 x i64> %v352, splat (i64 32)
%v354 = lshr <4 x i64> %v345, splat (i64 32)
%v355 = add i64 %v222, 22008939939
%v356 = insertelement <1 x i64> poison, i64 %v355, i32 0
%v357 = shufflevector <1 x i64> %v356, <1 x i64> poison, <4 x i32> zeroinitializer
%v358 = xor <4 x i64> %v304, %v357
%v359 = xor <4 x i64> %v354, %v358
%v360 = and <4 x i64> %v359, splat (i64 4294967295)
%v361 = mul <4 x i64> %v360, splat (i64 3449720151)
%v362 = add i64 %p0, 23889921921
%v363 = insertelement <1 x i64> poison, i64 %v362, i32 0
%v364 = shufflevector <1 x i64> %v363, <1 x i64> poison, <4 x i32> zeroinitializer
%v365 = xor <4 x i64> %v361, %v364
%v366 = xor <4 x i64> %v353, %v365
%v367 = and <4 x i64> %v366, splat (i64 4294967295)
%v368 = shl <4 x i64> %v352, splat (i64 32)
%v369 = or <4 x i64> %v367, %v368
%v370 = lshr <4 x i64> %v361, splat (i64 32)
%v371 = add i64 %p0, 21235486152
%v372 = insertelement <1 x i64> poison, i64 %v371, i32 0
%v373 = shufflevector <1 x i64> %v372, <1 x i64> poison, <4 x i32> zeroinitializer
%v374 = xor <4 x i64> %v320, %v373
%v375 = xor <4 x i64> %v370, %v374
%v376 = and <4 x i64> %v375, splat (i64 4294967295)
%v377 = mul <4 x i64> %v376, splat (i64 3528531795)
%v378 = lshr <4 x i64> %v377, splat (i64 32)
%v379 = add i64 %v222, 28297208493
%v380 = insertelement <1 x i64> poison, i64 %v379, i32 0
%v381 = shufflevector <1 x i64> %v380, <1 x i64> poison, <4 x i32> zeroinitializer
%v382 = xor <4 x i64> %v336, %v381
%v383 = xor <4 x i64> %v378, %v382
%v384 = and <4 x i64> %v383, splat (i64 4294967295)
%v385 = shl <4 x i64> %v377, splat (i64 32)
%v386 = or <4 x i64> %v384, %v385
%v387 = shufflevector <4 x i64> %v369, <4 x i64> %v386, <8 x i32> <i32 0, i32 4, i32 2, i32 6, i32 1, i32 5, i32 3, i32 7>
store <8 x i64> %v387, ptr %s0, align 1
%v388 = add i64 %p5, %v203
%v389 = ptrtoint ptr %s0 to i64
%v390 = sub i64 %p4, %v203
%v391 = icmp slt i64 %v390, 64
%v392 = select i1 %v391, i64 %v390, i64 64
%v393 = call i32 (...) @memcpy(i64 %v388, i64 %v389, i64 %v392)
br label %b204
b204:
%v394 = load i64, ptr %s197, align 1
%v395 = add i64 %v394, 64
store i64 %v395, ptr %s197, align 1
br label %b198
b199:
ret i64 0
}

define internal i64 @_fill3(i64 %p0, i64 %p1, i64 %p2, i64 %p3, i64 %p4, i64 %p5) #0 {
%s0 = alloca [8 x i64], align 16
%s2 = alloca i64
%s197 = alloca i64
%v1 = and i64 %p4, -256
store i64 0, ptr %s2, align 1
br label %b3
b3:
%v5 = load i64, ptr %s2, align 1
%v6 = icmp slt i64 %v5, %v1
br i1 %v6, label %b7, label %b4
b7:
%v8 = load i64, ptr %s2, align 1
%v10 = sdiv i64 %v8, 16
%v11 = add i64 %p3, %v10
%v12 = insertelement <1 x i64> poison, i64 %v11, i32 0
%v13 = shufflevector <1 x i64> %v12, <1 x i64> poison, <16 x i32> zeroinitializer
%v14 = add <16 x i64> %v13, <i64 0, i64 2, i64 1, i64 3, i64 4, i64 6, i64 5, i64 7, i64 8, i64 10, i64 9, i64 11, i64 12, i64 14, i64 13, i64 15>
%v15 = insertelement <1 x i64> poison, i64 %p1, i32 0
%v16 = shufflevector <1 x i64> %v15, <1 x i64> poison, <16 x i32> zeroinitializer
%v17 = add <16 x i64> %v16, %v14
%v18 = and <16 x i64> %v17, splat (i64 4294967295)
%v19 = mul <16 x i64> %v18, splat (i64 3528531795)
%v20 = lshr <16 x i64> %v19, splat (i64 32)
%v21 = icmp ult <16 x i64> %v17, %v14
%v22 = zext <16 x i1> %v21 to <16 x i64>
%v23 = insertelement <1 x i64> poison, i64 %p2, i32 0
%v24 = shufflevector <1 x i64> %v23, <1 x i64> poison, <16 x i32> zeroinitializer
%v25 = add <16 x i64> %v24, %v22
%v26 = lshr <16 x i64> %v25, splat (i64 32)
%v27 = lshr i64 %p0, 32
%v28 = add i64 %v27, 0
%v29 = insertelement <1 x i64> poison, i64 %v28, i32 0
%v30 = shufflevector <1 x i64> %v29, <1 x i64> poison, <16 x i32> zeroinitializer
%v31 = xor <16 x i64> %v26, %v30
%v32 = xor <16 x i64> %v20, %v31
%v33 = and <16 x i64> %v32, splat (i64 4294967295)
%v34 = mul <16 x i64> %v33, splat (i64 3449720151)
%v35 = lshr <16 x i64> %v34, splat (i64 32)
%v36 = and <16 x i64> %v25, splat (i64 4294967295)
%v37 = mul <16 x i64> %v36, splat (i64 3449720151)
%v38 = add i64 %p0, 2654435769
%v39 = insertelement <1 x i64> poison, i64 %v38, i32 0
%v40 = shufflevector <1 x i64> %v39, <1 x i64> poison, <16 x i32> zeroinitializer
%v41 = xor <16 x i64> %v37, %v40
%v42 = xor <16 x i64> %v35, %v41
%v43 = and <16 x i64> %v42, splat (i64 4294967295)
%v44 = mul <16 x i64> %v43, splat (i64 3528531795)
%v45 = lshr <16 x i64> %v44, splat (i64 32)
%v46 = lshr <16 x i64> %v37, splat (i64 32)
%v47 = lshr <16 x i64> %v17, splat (i64 32)
%v48 = add i64 %p0, 0
%v49 = insertelement <1 x i64> poison, i64 %v48, i32 0
%v50 = shufflevector <1 x i64> %v49, <1 x i64> poison, <16 x i32> zeroinitializer
%v51 = xor <16 x i64> %v47, %v50
%v52 = xor <16 x i64> %v46, %v51
%v53 = and <16 x i64> %v52, splat (i64 4294967295)
%v54 = mul <16 x i64> %v53, splat (i64 3528531795)
%v55 = add i64 %v27, 6288268554
%v56 = insertelement <1 x i64> poison, i64 %v55, i32 0
%v57 = shufflevector <1 x i64> %v56, <1 x i64> poison, <16 x i32> zeroinitializer
%v58 = xor <16 x i64> %v54, %v57
%v59 = xor <16 x i64> %v45, %v58
%v60 = and <16 x i64> %v59, splat (i64 4294967295)
%v61 = mul <16 x i64> %v60, splat (i64 3449720151)
%v62 = lshr <16 x i64> %v61, splat (i64 32)
%v63 = lshr <16 x i64> %v54, splat (i64 32)
%v64 = add i64 %v27, 3144134277
%v65 = insertelement <1 x i64> poison, i64 %v64, i32 0
%v66 = shufflevector <1 x i64> %v65, <1 x i64> poison, <16 x i32> zeroinitializer
%v67 = xor <16 x i64> %v19, %v66
%v68 = xor <16 x i64> %v63, %v67
%v69 = and <16 x i64> %v68, splat (i64 4294967295)
%v70 = mul <16 x i64> %v69, splat (i64 3449720151)
%v71 = add i64 %p0, 7963307307
%v72 = insertelement <1 x i64> poison, i64 %v71, i32 0
%v73 = shufflevector <1 x i64> %v72, <1 x i64> poison, <16 x i32> zeroinitializer
%v74 = xor <16 x i64> %v70, %v73
%v75 = xor <16 x i64> %v62, %v74
%v76 = and <16 x i64> %v75, splat (i64 4294967295)
%v77 = mul <16 x i64> %v76, splat (i64 3528531795)
%v78 = lshr <16 x i64> %v77, splat (i64 32)
%v79 = lshr <16 x i64> %v70, splat (i64 32)
%v80 = add i64 %p0, 5308871538
%v81 = insertelement <1 x i64> poison, i64 %v80, i32 0
%v82 = shufflevector <1 x i64> %v81, <1 x i64> poison, <16 x i32> zeroinitializer
%v83 = xor <16 x i64> %v34, %v82
%v84 = xor <16 x i64> %v79, %v83
%v85 = and <16 x i64> %v84, splat (i64 4294967295)
%v86 = mul <16 x i64> %v85, splat (i64 3528531795)
%v87 = add i64 %v27, 12576537108
%v88 = insertelement <1 x i64> poison, i64 %v87, i32 0
%v89 = shufflevector <1 x i64> %v88, <1 x i64> poison, <16 x i32> zeroinitializer
%v90 = xor <16 x i64> %v86, %v89
%v91 = xor <16 x i64> %v78, %v90
%v92 = and <16 x i64> %v91, splat (i64 4294967295)
%v93 = mul <16 x i64> %v92, splat (i64 3449720151)
%v94 = lshr <16 x i64> %v93, splat (i64 32)
%v95 = lshr <16 x i64> %v86, splat (i64 32)
%v96 = add i64 %v27, 9432402831
%v97 = insertelement <1 x i64> poison, i64 %v96, i32 0
%v98 = shufflevector <1 x i64> %v97, <1 x i64> poison, <16 x i32> zeroinitializer
%v99 = xor <16 x i64> %v44, %v98
%v100 = xor <16 x i64> %v95, %v99
%v101 = and <16 x i64> %v100, splat (i64 4294967295)
%v102 = mul <16 x i64> %v101, splat (i64 3449720151)
%v103 = add i64 %p0, 13272178845
%v104 = insertelement <1 x i64> poison, i64 %v103, i32 0
%v105 = shufflevector <1 x i64> %v104, <1 x i64> poison, <16 x i32> zeroinitializer
%v106 = xor <16 x i64> %v102, %v105
%v107 = xor <16 x i64> %v94, %v106
%v108 = and <16 x i64> %v107, splat (i64 4294967295)
%v109 = mul <16 x i64> %v108, splat (i64 3528531795)
%v110 = lshr <16 x i64> %v109, splat (i64 32)
%v111 = lshr <16 x i64> %v102, splat (i64 32)
%v112 = add i64 %p0, 10617743076
%v113 = insertelement <1 x i64> poison, i64 %v112, i32 0
%v114 = shufflevector <1 x i64> %v113, <1 x i64> poison, <16 x i32> zeroinitializer
%v115 = xor <16 x i64> %v61, %v114
%v116 = xor <16 x i64> %v111, %v115
%v117 = and <16 x i64> %v116, splat (i64 4294967295)
%v118 = mul <16 x i64> %v117, splat (i64 3528531795)
%v119 = add i64 %v27, 18864805662
%v120 = insertelement <1 x i64> poison, i64 %v119, i32 0
%v121 = shufflevector <1 x i64> %v120, <1 x i64> poison, <16 x i32> zeroinitializer
%v122 = xor <16 x i64> %v118, %v121
%v123 = xor <16 x i64> %v110, %v122
%v124 = and <16 x i64> %v123, splat (i64 4294967295)
%v125 = mul <16 x i64> %v124, splat (i64 3449720151)
%v126 = lshr <16 x i64> %v125, splat (i64 32)
%v127 = lshr <16 x i64> %v118, splat (i64 32)
%v128 = add i64 %v27, 15720671385
%v129 = insertelement <1 x i64> poison, i64 %v128, i32 0
%v130 = shufflevector <1 x i64> %v129, <1 x i64> poison, <16 x i32> zeroinitializer
%v131 = xor <16 x i64> %v77, %v130
%v132 = xor <16 x i64> %v127, %v131
%v133 = and <16 x i64> %v132, splat (i64 4294967295)
%v134 = mul <16 x i64> %v133, splat (i64 3449720151)
%v135 = add i64 %p0, 18581050383
%v136 = insertelement <1 x i64> poison, i64 %v135, i32 0
%v137 = shufflevector <1 x i64> %v136, <1 x i64> poison, <16 x i32> zeroinitializer
%v138 = xor <16 x i64> %v134, %v137
%v139 = xor <16 x i64> %v126, %v138
%v140 = and <16 x i64> %v139, splat (i64 4294967295)
%v141 = mul <16 x i64> %v140, splat (i64 3528531795)
%v142 = lshr <16 x i64> %v141, splat (i64 32)
%v143 = lshr <16 x i64> %v134, splat (i64 32)
%v144 = add i64 %p0, 15926614614
%v145 = insertelement <1 x i64> poison, i64 %v144, i32 0
%v146 = shufflevector <1 x i64> %v145, <1 x i64> poison, <16 x i32> zeroinitializer
%v147 = xor <16 x i64> %v93, %v146
%v148 = xor <16 x i64> %v143, %v147
%v149 = and <16 x i64> %v148, splat (i64 4294967295)
%v150 = mul <16 x i64> %v149, splat (i64 3528531795)
%v151 = add i64 %v27, 25153074216
%v152 = insertelement <1 x i64> poison, i64 %v151, i32 0
%v153 = shufflevector <1 x i64> %v152, <1 x i64> poison, <16 x i32> zeroinitializer
%v154 = xor <16 x i64> %v150, %v153
%v155 = xor <16 x i64> %v142, %v154
%v156 = and <16 x i64> %v155, splat (i64 4294967295)
%v157 = mul <16 x i64> %v156, splat (i64 3449720151)
%v158 = lshr <16 x i64> %v157, splat (i64 32)
%v159 = lshr <16 x i64> %v150, splat (i64 32)
%v160 = add i64 %v27, 22008939939
%v161 = insertelement <1 x i64> poison, i64 %v160, i32 0
%v162 = shufflevector <1 x i64> %v161, <1 x i64> poison, <16 x i32> zeroinitializer
%v163 = xor <16 x i64> %v109, %v162
%v164 = xor <16 x i64> %v159, %v163
%v165 = and <16 x i64> %v164, splat (i64 4294967295)
%v166 = mul <16 x i64> %v165, splat (i64 3449720151)
%v167 = add i64 %p0, 23889921921
%v168 = insertelement <1 x i64> poison, i64 %v167, i32 0
%v169 = shufflevector <1 x i64> %v168, <1 x i64> poison, <16 x i32> zeroinitializer
%v170 = xor <16 x i64> %v166, %v169
%v171 = xor <16 x i64> %v158, %v170
%v172 = and <16 x i64> %v171, splat (i64 4294967295)
%v173 = shl <16 x i64> %v157, splat (i64 32)
%v174 = or <16 x i64> %v172, %v173
%v175 = lshr <16 x i64> %v166, splat (i64 32)
%v176 = add i64 %p0, 21235486152
%v177 = insertelement <1 x i64> poison, i64 %v176, i32 0
%v178 = shufflevector <1 x i64> %v177, <1 x i64> poison, <16 x i32> zeroinitializer
%v179 = xor <16 x i64> %v125, %v178
%v180 = xor <16 x i64> %v175, %v179
%v181 = and <16 x i64> %v180, splat (i64 4294967295)
%v182 = mul <16 x i64> %v181, splat (i64 3528531795)
%v183 = lshr <16 x i64> %v182, splat (i64 32)
%v184 = add i64 %v27, 28297208493
%v185 = insertelement <1 x i64> poison, i64 %v184, i32 0
%v186 = shufflevector <1 x i64> %v185, <1 x i64> poison, <16 x i32> zeroinitializer
%v187 = xor <16 x i64> %v141, %v186
%v188 = xor <16 x i64> %v183, %v187
%v189 = and <16 x i64> %v188, splat (i64 4294967295)
%v190 = shl <16 x i64> %v182, splat (i64 32)
%v191 = or <16 x i64> %v189, %v190
%v192 = shufflevector <16 x i64> %v174, <16 x i64> %v191, <32 x i32> <i32 0, i32 16, i32 2, i32 18, i32 1, i32 17, i32 3, i32 19, i32 4, i32 20, i32 6, i32 22, i32 5, i32 21, i32 7, i32 23, i32 8, i32 24, i32 10, i32 26, i32 9, i32 25, i32 11, i32 27, i32 12, i32 28, i32 14, i32 30, i32 13, i32 29, i32 15, i32 31>
%v193 = add i64 %p5, %v8
%v194 = inttoptr i64 %v193 to ptr
store <32 x i64> %v192, ptr %v194, align 1
br label %b9
b9:
%v195 = load i64, ptr %s2, align 1
%v196 = add i64 %v195, 256
store i64 %v196, ptr %s2, align 1
br label %b3
b4:
store i64 %v1, ptr %s197, align 1
br label %b198
b198:
%v200 = load i64, ptr %s197, align 1
%v201 = icmp slt i64 %v200, %p4
br i1 %v201, label %b202, label %b199
b202:
%v203 = load i64, ptr %s197, align 1
%v205 = sdiv i64 %v203, 16
%v206 = add i64 %p3, %v205
%v207 = insertelement <1 x i64> poison, i64 %v206, i32 0
%v208 = shufflevector <1 x i64> %v207, <1 x i64> poison, <4 x i32> zeroinitializer
%v209 = add <4 x i64> %v208, <i64 0, i64 2, i64 1, i64 3>
%v210 = insertelement <1 x i64> poison, i64 %p1, i32 0
%v211 = shufflevector <1 x i64> %v210, <1 x i64> poison, <4 x i32> zeroinitializer
%v212 = add <4 x i64> %v211, %v209
%v213 = and <4 x i64> %v212, splat (i64 4294967295)
%v214 = mul <4 x i64> %v213, splat (i64 3528531795)
%v215 = lshr <4 x i64> %v214, splat (i64 32)
%v216 = icmp ult <4 x i64> %v212, %v209
%v217 = zext <4 x i1> %v216 to <4 x i64>
%v218 = insertelement <1 x i64> poison, i64 %p2, i32 0
%v219 = shufflevector <1 x i64> %v218, <1 x i64> poison, <4 x i32> zeroinitializer
%v220 = add <4 x i64> %v219, %v217
%v221 = lshr <4 x i64> %v220, splat (i64 32)
%v222 = lshr i64 %p0, 32
%v223 = add i64 %v222, 0
%v224 = insertelement <1 x i64> poison, i64 %v223, i32 0
%v225 = shufflevector <1 x i64> %v224, <1 x i64> poison, <4 x i32> zeroinitializer
%v226 = xor <4 x i64> %v221, %v225
%v227 = xor <4 x i64> %v215, %v226
%v228 = and <4 x i64> %v227, splat (i64 4294967295)
%v229 = mul <4 x i64> %v228, splat (i64 3449720151)
%v230 = lshr <4 x i64> %v229, splat (i64 32)
%v231 = and <4 x i64> %v220, splat (i64 4294967295)
%v232 = mul <4 x i64> %v231, splat (i64 3449720151)
%v233 = add i64 %p0, 2654435769
%v234 = insertelement <1 x i64> poison, i64 %v233, i32 0
%v235 = shufflevector <1 x i64> %v234, <1 x i64> poison, <4 x i32> zeroinitializer
%v236 = xor <4 x i64> %v232, %v235
%v237 = xor <4 x i64> %v230, %v236
%v238 = and <4 x i64> %v237, splat (i64 4294967295)
%v239 = mul <4 x i64> %v238, splat (i64 3528531795)
%v240 = lshr <4 x i64> %v239, splat (i64 32)
%v241 = lshr <4 x i64> %v232, splat (i64 32)
%v242 = lshr <4 x i64> %v212, splat (i64 32)
%v243 = add i64 %p0, 0
%v244 = insertelement <1 x i64> poison, i64 %v243, i32 0
%v245 = shufflevector <1 x i64> %v244, <1 x i64> poison, <4 x i32> zeroinitializer
%v246 = xor <4 x i64> %v242, %v245
%v247 = xor <4 x i64> %v241, %v246
%v248 = and <4 x i64> %v247, splat (i64 4294967295)
%v249 = mul <4 x i64> %v248, splat (i64 3528531795)
%v250 = add i64 %v222, 6288268554
%v251 = insertelement <1 x i64> poison, i64 %v250, i32 0
%v252 = shufflevector <1 x i64> %v251, <1 x i64> poison, <4 x i32> zeroinitializer
%v253 = xor <4 x i64> %v249, %v252
%v254 = xor <4 x i64> %v240, %v253
%v255 = and <4 x i64> %v254, splat (i64 4294967295)
%v256 = mul <4 x i64> %v255, splat (i64 3449720151)
%v257 = lshr <4 x i64> %v256, splat (i64 32)
%v258 = lshr <4 x i64> %v249, splat (i64 32)
%v259 = add i64 %v222, 3144134277
%v260 = insertelement <1 x i64> poison, i64 %v259, i32 0
%v261 = shufflevector <1 x i64> %v260, <1 x i64> poison, <4 x i32> zeroinitializer
%v262 = xor <4 x i64> %v214, %v261
%v263 = xor <4 x i64> %v258, %v262
%v264 = and <4 x i64> %v263, splat (i64 4294967295)
%v265 = mul <4 x i64> %v264, splat (i64 3449720151)
%v266 = add i64 %p0, 7963307307
%v267 = insertelement <1 x i64> poison, i64 %v266, i32 0
%v268 = shufflevector <1 x i64> %v267, <1 x i64> poison, <4 x i32> zeroinitializer
%v269 = xor <4 x i64> %v265, %v268
%v270 = xor <4 x i64> %v257, %v269
%v271 = and <4 x i64> %v270, splat (i64 4294967295)
%v272 = mul <4 x i64> %v271, splat (i64 3528531795)
%v273 = lshr <4 x i64> %v272, splat (i64 32)
%v274 = lshr <4 x i64> %v265, splat (i64 32)
%v275 = add i64 %p0, 5308871538
%v276 = insertelement <1 x i64> poison, i64 %v275, i32 0
%v277 = shufflevector <1 x i64> %v276, <1 x i64> poison, <4 x i32> zeroinitializer
%v278 = xor <4 x i64> %v229, %v277
%v279 = xor <4 x i64> %v274, %v278
%v280 = and <4 x i64> %v279, splat (i64 4294967295)
%v281 = mul <4 x i64> %v280, splat (i64 3528531795)
%v282 = add i64 %v222, 12576537108
%v283 = insertelement <1 x i64> poison, i64 %v282, i32 0
%v284 = shufflevector <1 x i64> %v283, <1 x i64> poison, <4 x i32> zeroinitializer
%v285 = xor <4 x i64> %v281, %v284
%v286 = xor <4 x i64> %v273, %v285
%v287 = and <4 x i64> %v286, splat (i64 4294967295)
%v288 = mul <4 x i64> %v287, splat (i64 3449720151)
%v289 = lshr <4 x i64> %v288, splat (i64 32)
%v290 = lshr <4 x i64> %v281, splat (i64 32)
%v291 = add i64 %v222, 9432402831
%v292 = insertelement <1 x i64> poison, i64 %v291, i32 0
%v293 = shufflevector <1 x i64> %v292, <1 x i64> poison, <4 x i32> zeroinitializer
%v294 = xor <4 x i64> %v239, %v293
%v295 = xor <4 x i64> %v290, %v294
%v296 = and <4 x i64> %v295, splat (i64 4294967295)
%v297 = mul <4 x i64> %v296, splat (i64 3449720151)
%v298 = add i64 %p0, 13272178845
%v299 = insertelement <1 x i64> poison, i64 %v298, i32 0
%v300 = shufflevector <1 x i64> %v299, <1 x i64> poison, <4 x i32> zeroinitializer
%v301 = xor <4 x i64> %v297, %v300
%v302 = xor <4 x i64> %v289, %v301
%v303 = and <4 x i64> %v302, splat (i64 4294967295)
%v304 = mul <4 x i64> %v303, splat (i64 3528531795)
%v305 = lshr <4 x i64> %v304, splat (i64 32)
%v306 = lshr <4 x i64> %v297, splat (i64 32)
%v307 = add i64 %p0, 10617743076
%v308 = insertelement <1 x i64> poison, i64 %v307, i32 0
%v309 = shufflevector <1 x i64> %v308, <1 x i64> poison, <4 x i32> zeroinitializer
%v310 = xor <4 x i64> %v256, %v309
%v311 = xor <4 x i64> %v306, %v310
%v312 = and <4 x i64> %v311, splat (i64 4294967295)
%v313 = mul <4 x i64> %v312, splat (i64 3528531795)
%v314 = add i64 %v222, 18864805662
%v315 = insertelement <1 x i64> poison, i64 %v314, i32 0
%v316 = shufflevector <1 x i64> %v315, <1 x i64> poison, <4 x i32> zeroinitializer
%v317 = xor <4 x i64> %v313, %v316
%v318 = xor <4 x i64> %v305, %v317
%v319 = and <4 x i64> %v318, splat (i64 4294967295)
%v320 = mul <4 x i64> %v319, splat (i64 3449720151)
%v321 = lshr <4 x i64> %v320, splat (i64 32)
%v322 = lshr <4 x i64> %v313, splat (i64 32)
%v323 = add i64 %v222, 15720671385
%v324 = insertelement <1 x i64> poison, i64 %v323, i32 0
%v325 = shufflevector <1 x i64> %v324, <1 x i64> poison, <4 x i32> zeroinitializer
%v326 = xor <4 x i64> %v272, %v325
%v327 = xor <4 x i64> %v322, %v326
%v328 = and <4 x i64> %v327, splat (i64 4294967295)
%v329 = mul <4 x i64> %v328, splat (i64 3449720151)
%v330 = add i64 %p0, 18581050383
%v331 = insertelement <1 x i64> poison, i64 %v330, i32 0
%v332 = shufflevector <1 x i64> %v331, <1 x i64> poison, <4 x i32> zeroinitializer
%v333 = xor <4 x i64> %v329, %v332
%v334 = xor <4 x i64> %v321, %v333
%v335 = and <4 x i64> %v334, splat (i64 4294967295)
%v336 = mul <4 x i64> %v335, splat (i64 3528531795)
%v337 = lshr <4 x i64> %v336, splat (i64 32)
%v338 = lshr <4 x i64> %v329, splat (i64 32)
%v339 = add i64 %p0, 15926614614
%v340 = insertelement <1 x i64> poison, i64 %v339, i32 0
%v341 = shufflevector <1 x i64> %v340, <1 x i64> poison, <4 x i32> zeroinitializer
%v342 = xor <4 x i64> %v288, %v341
%v343 = xor <4 x i64> %v338, %v342
%v344 = and <4 x i64> %v343, splat (i64 4294967295)
%v345 = mul <4 x i64> %v344, splat (i64 3528531795)
%v346 = add i64 %v222, 25153074216
%v347 = insertelement <1 x i64> poison, i64 %v346, i32 0
%v348 = shufflevector <1 x i64> %v347, <1 x i64> poison, <4 x i32> zeroinitializer
%v349 = xor <4 x i64> %v345, %v348
%v350 = xor <4 x i64> %v337, %v349
%v351 = and <4 x i64> %v350, splat (i64 4294967295)
%v352 = mul <4 x i64> %v351, splat (i64 3449720151)
%v353 = lshr <4 x i64> %v352, splat (i64 32)
%v354 = lshr <4 x i64> %v345, splat (i64 32)
%v355 = add i64 %v222, 22008939939
%v356 = insertelement <1 x i64> poison, i64 %v355, i32 0
%v357 = shufflevector <1 x i64> %v356, <1 x i64> poison, <4 x i32> zeroinitializer
%v358 = xor <4 x i64> %v304, %v357
%v359 = xor <4 x i64> %v354, %v358
%v360 = and <4 x i64> %v359, splat (i64 4294967295)
%v361 = mul <4 x i64> %v360, splat (i64 3449720151)
%v362 = add i64 %p0, 23889921921
%v363 = insertelement <1 x i64> poison, i64 %v362, i32 0
%v364 = shufflevector <1 x i64> %v363, <1 x i64> poison, <4 x i32> zeroinitializer
%v365 = xor <4 x i64> %v361, %v364
%v366 = xor <4 x i64> %v353, %v365
%v367 = and <4 x i64> %v366, splat (i64 4294967295)
%v368 = shl <4 x i64> %v352, splat (i64 32)
%v369 = or <4 x i64> %v367, %v368
%v370 = lshr <4 x i64> %v361, splat (i64 32)
%v371 = add i64 %p0, 21235486152
%v372 = insertelement <1 x i64> poison, i64 %v371, i32 0
%v373 = shufflevector <1 x i64> %v372, <1 x i64> poison, <4 x i32> zeroinitializer
%v374 = xor <4 x i64> %v320, %v373
%v375 = xor <4 x i64> %v370, %v374
%v376 = and <4 x i64> %v375, splat (i64 4294967295)
%v377 = mul <4 x i64> %v376, splat (i64 3528531795)
%v378 = lshr <4 x i64> %v377, splat (i64 32)
%v379 = add i64 %v222, 28297208493
%v380 = insertelement <1 x i64> poison, i64 %v379, i32 0
%v381 = shufflevector <1 x i64> %v380, <1 x i64> poison, <4 x i32> zeroinitializer
%v382 = xor <4 x i64> %v336, %v381
%v383 = xor <4 x i64> %v378, %v382
%v384 = and <4 x i64> %v383, splat (i64 4294967295)
%v385 = shl <4 x i64> %v377, splat (i64 32)
%v386 = or <4 x i64> %v384, %v385
%v387 = shufflevector <4 x i64> %v369, <4 x i64> %v386, <8 x i32> <i32 0, i32 4, i32 2, i32 6, i32 1, i32 5, i32 3, i32 7>
store <8 x i64> %v387, ptr %s0, align 1
%v388 = add i64 %p5, %v203
%v389 = ptrtoint ptr %s0 to i64
%v390 = sub i64 %p4, %v203
%v391 = icmp slt i64 %v390, 64
%v392 = select i1 %v391, i64 %v390, i64 64
%v393 = call i32 (...) @memcpy(i64 %v388, i64 %v389, i64 %v392)
br label %b204
b204:
%v394 = load i64, ptr %s197, align 1
%v395 = add i64 %v394, 64
store i64 %v395, ptr %s197, align 1
br label %b198
b199:
ret i64 0
}

define i32 @tf2hlo_philox_bits_u32(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v20 = mul i64 %p2, 4096
%v21 = mul i64 %p3, 4096
%v22 = mul i64 %v15, 4
%v23 = icmp slt i64 %v21, %v22
%v24 = select i1 %v23, i64 %v21, i64 %v22
%v25 = ptrtoint ptr %v19 to i64
%v26 = call i8 (...) @has_avx2()
%v29 = zext i8 %v26 to i64
%v30 = icmp ne i64 %v29, 0
br i1 %v30, label %b31, label %b27
b31:
%v32 = mul i64 %p2, 256
%v33 = sub i64 %v24, %v20
%v34 = add i64 %v25, %v20
%v35 = call i64 @_fill2(i64 %v3, i64 %v8, i64 %v13, i64 %v32, i64 %v33, i64 %v34)
br label %b28
b36:
br label %b27
b27:
%v37 = mul i64 %p2, 256
%v38 = sub i64 %v24, %v20
%v39 = add i64 %v25, %v20
%v40 = call i64 @_fill3(i64 %v3, i64 %v8, i64 %v13, i64 %v37, i64 %v38, i64 %v39)
br label %b28
b28:
ret i32 0
}

define i32 @tf2hlo_philox_bits_u64(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v20 = mul i64 %p2, 4096
%v21 = mul i64 %p3, 4096
%v22 = mul i64 %v15, 8
%v23 = icmp slt i64 %v21, %v22
%v24 = select i1 %v23, i64 %v21, i64 %v22
%v25 = ptrtoint ptr %v19 to i64
%v26 = call i8 (...) @has_avx2()
%v29 = zext i8 %v26 to i64
%v30 = icmp ne i64 %v29, 0
br i1 %v30, label %b31, label %b27
b31:
%v32 = mul i64 %p2, 256
%v33 = sub i64 %v24, %v20
%v34 = add i64 %v25, %v20
%v35 = call i64 @_fill2(i64 %v3, i64 %v8, i64 %v13, i64 %v32, i64 %v33, i64 %v34)
br label %b28
b36:
br label %b27
b27:
%v37 = mul i64 %p2, 256
%v38 = sub i64 %v24, %v20
%v39 = add i64 %v25, %v20
%v40 = call i64 @_fill3(i64 %v3, i64 %v8, i64 %v13, i64 %v37, i64 %v38, i64 %v39)
br label %b28
b28:
ret i32 0
}

declare float @llvm.log.f32(float)

declare float @llvm.sqrt.f32(float)

declare float @llvm.arithmetic.fence.f32(float)

declare float @llvm.sin.f32(float)

declare float @llvm.cos.f32(float)

define i32 @tf2hlo_philox_normal_f32(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%s20 = alloca [1024 x i32], align 16
%s26 = alloca i64
%s54 = alloca i64
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v21 = mul i64 %v15, 4
%v22 = mul i64 %p2, 4096
%v23 = mul i64 %p3, 4096
%v24 = icmp slt i64 %v23, %v21
%v25 = select i1 %v24, i64 %v23, i64 %v21
store i64 %v22, ptr %s26, align 1
br label %b27
b27:
%v29 = load i64, ptr %s26, align 1
%v30 = icmp slt i64 %v29, %v25
br i1 %v30, label %b31, label %b28
b31:
%v32 = load i64, ptr %s26, align 1
%v34 = sub i64 %v21, %v32
%v35 = icmp slt i64 4096, %v34
%v36 = select i1 %v35, i64 4096, i64 %v34
%v37 = add i64 %v36, 16
%v38 = sub i64 %v37, 1
%v39 = sdiv i64 %v38, 16
%v40 = ptrtoint ptr %s20 to i64
%v41 = call i8 (...) @has_avx2()
%v44 = zext i8 %v41 to i64
%v45 = icmp ne i64 %v44, 0
br i1 %v45, label %b46, label %b42
b46:
%v47 = sdiv i64 %v32, 16
%v48 = mul i64 %v39, 16
%v49 = call i64 @_fill2(i64 %v3, i64 %v8, i64 %v13, i64 %v47, i64 %v48, i64 %v40)
br label %b43
b50:
br label %b42
b42:
%v51 = sdiv i64 %v32, 16
%v52 = mul i64 %v39, 16
%v53 = call i64 @_fill3(i64 %v3, i64 %v8, i64 %v13, i64 %v51, i64 %v52, i64 %v40)
br label %b43
b43:
store i64 0, ptr %s54, align 1
br label %b55
b55:
%v57 = load i64, ptr %s54, align 1
%v58 = icmp slt i64 %v57, %v39
br i1 %v58, label %b59, label %b56
b59:
%v60 = load i64, ptr %s54, align 1
%v62 = mul i64 4, %v60
%v63 = getelementptr i32, ptr %s20, i64 %v62
%v64 = load i32, ptr %v63, align 1
%v65 = getelementptr i32, ptr %v63, i64 1
%v66 = load i32, ptr %v65, align 1
%v67 = getelementptr i32, ptr %v63, i64 2
%v68 = load i32, ptr %v67, align 1
%v69 = getelementptr i32, ptr %v63, i64 3
%v70 = load i32, ptr %v69, align 1
%v71 = and i32 %v64, 8388607
%v72 = uitofp i32 %v71 to float
%v73 = fmul float %v72, 0x3e80000000000000
%v74 = fcmp olt float %v73, 0x3e7ad7f2a0000000
%v75 = select i1 %v74, float 0x3e7ad7f2a0000000, float %v73
%v76 = call float @llvm.log.f32(float %v75)
%v77 = fmul float 0xc000000000000000, %v76
%v78 = call float @llvm.sqrt.f32(float %v77)
%v79 = and i32 %v66, 8388607
%v80 = uitofp i32 %v79 to double
%v81 = fmul double %v80, 0x3ea921fb54442d18
%v82 = fptrunc double %v81 to float
%v83 = call float @llvm.arithmetic.fence.f32(float %v82)
%v84 = call float @llvm.sin.f32(float %v83)
%v85 = fmul float %v78, %v84
%v86 = call float @llvm.cos.f32(float %v83)
%v87 = fmul float %v78, %v86
%v88 = and i32 %v68, 8388607
%v89 = uitofp i32 %v88 to float
%v90 = fmul float %v89, 0x3e80000000000000
%v91 = fcmp olt float %v90, 0x3e7ad7f2a0000000
%v92 = select i1 %v91, float 0x3e7ad7f2a0000000, float %v90
%v93 = call float @llvm.log.f32(float %v92)
%v94 = fmul float 0xc000000000000000, %v93
%v95 = call float @llvm.sqrt.f32(float %v94)
%v96 = and i32 %v70, 8388607
%v97 = uitofp i32 %v96 to double
%v98 = fmul double %v97, 0x3ea921fb54442d18
%v99 = fptrunc double %v98 to float
%v100 = call float @llvm.arithmetic.fence.f32(float %v99)
%v101 = call float @llvm.sin.f32(float %v100)
%v102 = fmul float %v95, %v101
%v103 = call float @llvm.cos.f32(float %v100)
%v104 = fmul float %v95, %v103
store float %v85, ptr %v63, align 1
%v105 = getelementptr float, ptr %v63, i64 1
store float %v87, ptr %v105, align 1
%v106 = getelementptr float, ptr %v63, i64 2
store float %v102, ptr %v106, align 1
%v107 = getelementptr float, ptr %v63, i64 3
store float %v104, ptr %v107, align 1
br label %b61
b61:
%v108 = load i64, ptr %s54, align 1
%v109 = add i64 %v108, 1
store i64 %v109, ptr %s54, align 1
br label %b55
b56:
%v110 = ptrtoint ptr %v19 to i64
%v111 = add i64 %v110, %v32
%v112 = ptrtoint ptr %s20 to i64
%v113 = call i32 (...) @memcpy(i64 %v111, i64 %v112, i64 %v36)
br label %b33
b33:
%v114 = load i64, ptr %s26, align 1
%v115 = add i64 %v114, 4096
store i64 %v115, ptr %s26, align 1
br label %b27
b28:
ret i32 0
}

declare double @llvm.log.f64(double)

declare double @llvm.sqrt.f64(double)

declare double @llvm.sin.f64(double)

declare double @llvm.cos.f64(double)

define i32 @tf2hlo_philox_normal_f64(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%s20 = alloca [1024 x i32], align 16
%s26 = alloca i64
%s54 = alloca i64
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v21 = mul i64 %v15, 8
%v22 = mul i64 %p2, 4096
%v23 = mul i64 %p3, 4096
%v24 = icmp slt i64 %v23, %v21
%v25 = select i1 %v24, i64 %v23, i64 %v21
store i64 %v22, ptr %s26, align 1
br label %b27
b27:
%v29 = load i64, ptr %s26, align 1
%v30 = icmp slt i64 %v29, %v25
br i1 %v30, label %b31, label %b28
b31:
%v32 = load i64, ptr %s26, align 1
%v34 = sub i64 %v21, %v32
%v35 = icmp slt i64 4096, %v34
%v36 = select i1 %v35, i64 4096, i64 %v34
%v37 = add i64 %v36, 16
%v38 = sub i64 %v37, 1
%v39 = sdiv i64 %v38, 16
%v40 = ptrtoint ptr %s20 to i64
%v41 = call i8 (...) @has_avx2()
%v44 = zext i8 %v41 to i64
%v45 = icmp ne i64 %v44, 0
br i1 %v45, label %b46, label %b42
b46:
%v47 = sdiv i64 %v32, 16
%v48 = mul i64 %v39, 16
%v49 = call i64 @_fill2(i64 %v3, i64 %v8, i64 %v13, i64 %v47, i64 %v48, i64 %v40)
br label %b43
b50:
br label %b42
b42:
%v51 = sdiv i64 %v32, 16
%v52 = mul i64 %v39, 16
%v53 = call i64 @_fill3(i64 %v3, i64 %v8, i64 %v13, i64 %v51, i64 %v52, i64 %v40)
br label %b43
b43:
store i64 0, ptr %s54, align 1
br label %b55
b55:
%v57 = load i64, ptr %s54, align 1
%v58 = icmp slt i64 %v57, %v39
br i1 %v58, label %b59, label %b56
b59:
%v60 = load i64, ptr %s54, align 1
%v62 = mul i64 4, %v60
%v63 = getelementptr i32, ptr %s20, i64 %v62
%v64 = load i32, ptr %v63, align 1
%v65 = getelementptr i32, ptr %v63, i64 1
%v66 = load i32, ptr %v65, align 1
%v67 = getelementptr i32, ptr %v63, i64 2
%v68 = load i32, ptr %v67, align 1
%v69 = getelementptr i32, ptr %v63, i64 3
%v70 = load i32, ptr %v69, align 1
%v71 = zext i32 %v66 to i64
%v72 = and i64 %v71, 4294967295
%v73 = and i32 %v64, 1048575
%v74 = zext i32 %v73 to i64
%v75 = shl i64 %v74, 32
%v76 = or i64 %v72, %v75
%v77 = uitofp i64 %v76 to double
%v78 = fmul double %v77, 0x3cb0000000000000
%v79 = fcmp olt double %v78, 0x3e7ad7f29abcaf48
%v80 = select i1 %v79, double 0x3e7ad7f29abcaf48, double %v78
%v81 = call double @llvm.log.f64(double %v80)
%v82 = fmul double 0xc000000000000000, %v81
%v83 = call double @llvm.sqrt.f64(double %v82)
%v84 = zext i32 %v70 to i64
%v85 = and i64 %v84, 4294967295
%v86 = and i32 %v68, 1048575
%v87 = zext i32 %v86 to i64
%v88 = shl i64 %v87, 32
%v89 = or i64 %v85, %v88
%v90 = uitofp i64 %v89 to double
%v91 = fmul double %v90, 0x3cd921fb54442d18
%v92 = call double @llvm.sin.f64(double %v91)
%v93 = fmul double %v83, %v92
%v94 = call double @llvm.cos.f64(double %v91)
%v95 = fmul double %v83, %v94
store double %v93, ptr %v63, align 1
%v96 = getelementptr double, ptr %v63, i64 1
store double %v95, ptr %v96, align 1
br label %b61
b61:
%v97 = load i64, ptr %s54, align 1
%v98 = add i64 %v97, 1
store i64 %v98, ptr %s54, align 1
br label %b55
b56:
%v99 = ptrtoint ptr %v19 to i64
%v100 = add i64 %v99, %v32
%v101 = ptrtoint ptr %s20 to i64
%v102 = call i32 (...) @memcpy(i64 %v100, i64 %v101, i64 %v36)
br label %b33
b33:
%v103 = load i64, ptr %s26, align 1
%v104 = add i64 %v103, 4096
store i64 %v104, ptr %s26, align 1
br label %b27
b28:
ret i32 0
}

declare float @llvm.fabs.f32(float)

define i32 @tf2hlo_philox_truncated_normal_f32(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%s28 = alloca i64
%s41 = alloca i64
%s42 = alloca i64
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v20 = mul i64 %v15, 4
%v21 = add i64 %v20, 16
%v22 = sub i64 %v21, 1
%v23 = sdiv i64 %v22, 16
%v24 = mul i64 %p2, 256
%v25 = mul i64 %p3, 256
%v26 = icmp slt i64 %v25, %v23
%v27 = select i1 %v26, i64 %v25, i64 %v23
store i64 %v24, ptr %s28, align 1
br label %b29
b29:
%v31 = load i64, ptr %s28, align 1
%v32 = icmp slt i64 %v31, %v27
br i1 %v32, label %b33, label %b30
b33:
%v34 = load i64, ptr %s28, align 1
%v36 = mul i64 %v34, 4
%v37 = add i64 %v36, 4
%v38 = icmp slt i64 %v37, %v15
%v39 = select i1 %v38, i64 %v37, i64 %v15
%v40 = mul i64 %v36, 64
store i64 %v40, ptr %s41, align 1
store i64 %v36, ptr %s42, align 1
br label %b43
b43:
%v45 = load i64, ptr %s42, align 1
%v46 = icmp slt i64 %v45, %v39
%v47 = icmp ne i1 %v46, false
br i1 %v47, label %b48, label %b44
b48:
%v50 = load i64, ptr %s41, align 1
%v51 = add i64 %v8, %v50
%v52 = trunc i64 %v51 to i32
%v53 = zext i32 %v52 to i64
%v54 = and i64 %v53, 4294967295
%v55 = mul i64 %v54, 3528531795
%v56 = lshr i64 %v55, 32
%v57 = trunc i64 %v56 to i32
%v58 = icmp ult i64 %v51, %v50
%v59 = zext i1 %v58 to i64
%v60 = add i64 %v13, %v59
%v61 = lshr i64 %v60, 32
%v62 = trunc i64 %v61 to i32
%v63 = lshr i64 %v3, 32
%v64 = add i64 %v63, 0
%v65 = trunc i64 %v64 to i32
%v66 = xor i32 %v62, %v65
%v67 = xor i32 %v57, %v66
%v68 = zext i32 %v67 to i64
%v69 = and i64 %v68, 4294967295
%v70 = mul i64 %v69, 3449720151
%v71 = lshr i64 %v70, 32
%v72 = trunc i64 %v71 to i32
%v73 = trunc i64 %v60 to i32
%v74 = zext i32 %v73 to i64
%v75 = and i64 %v74, 4294967295
%v76 = mul i64 %v75, 3449720151
%v77 = trunc i64 %v76 to i32
%v78 = add i64 %v3, 2654435769
%v79 = trunc i64 %v78 to i32
%v80 = xor i32 %v77, %v79
%v81 = xor i32 %v72, %v80
%v82 = zext i32 %v81 to i64
%v83 = and i64 %v82, 4294967295
%v84 = mul i64 %v83, 3528531795
%v85 = lshr i64 %v84, 32
%v86 = trunc i64 %v85 to i32
%v87 = lshr i64 %v76, 32
%v88 = trunc i64 %v87 to i32
%v89 = lshr i64 %v51, 32
%v90 = trunc i64 %v89 to i32
%v91 = add i64 %v3, 0
%v92 = trunc i64 %v91 to i32
%v93 = xor i32 %v90, %v92
%v94 = xor i32 %v88, %v93
%v95 = zext i32 %v94 to i64
%v96 = and i64 %v95, 4294967295
%v97 = mul i64 %v96, 3528531795
%v98 = trunc i64 %v97 to i32
%v99 = add i64 %v63, 6288268554
%v100 = trunc i64 %v99 to i32
%v101 = xor i32 %v98, %v100
%v102 = xor i32 %v86, %v101
%v103 = zext i32 %v102 to i64
%v104 = and i64 %v103, 4294967295
%v105 = mul i64 %v104, 3449720151
%v106 = lshr i64 %v105, 32
%v107 = trunc i64 %v106 to i32
%v108 = lshr i64 %v97, 32
%v109 = trunc i64 %v108 to i32
%v110 = trunc i64 %v55 to i32
%v111 = add i64 %v63, 3144134277
%v112 = trunc i64 %v111 to i32
%v113 = xor i32 %v110, %v112
%v114 = xor i32 %v109, %v113
%v115 = zext i32 %v114 to i64
%v116 = and i64 %v115, 4294967295
%v117 = mul i64 %v116, 3449720151
%v118 = trunc i64 %v117 to i32
%v119 = add i64 %v3, 7963307307
%v120 = trunc i64 %v119 to i32
%v121 = xor i32 %v118, %v120
%v122 = xor i32 %v107, %v121
%v123 = zext i32 %v122 to i64
%v124 = and i64 %v123, 4294967295
%v125 = mul i64 %v124, 3528531795
%v126 = lshr i64 %v125, 32
%v127 = trunc i64 %v126 to i32
%v128 = lshr i64 %v117, 32
%v129 = trunc i64 %v128 to i32
%v130 = trunc i64 %v70 to i32
%v131 = add i64 %v3, 5308871538
%v132 = trunc i64 %v131 to i32
%v133 = xor i32 %v130, %v132
%v134 = xor i32 %v129, %v133
%v135 = zext i32 %v134 to i64
%v136 = and i64 %v135, 4294967295
%v137 = mul i64 %v136, 3528531795
%v138 = trunc i64 %v137 to i32
%v139 = add i64 %v63, 12576537108
%v140 = trunc i64 %v139 to i32
%v141 = xor i32 %v138, %v140
%v142 = xor i32 %v127, %v141
%v143 = zext i32 %v142 to i64
%v144 = and i64 %v143, 4294967295
%v145 = mul i64 %v144, 3449720151
%v146 = lshr i64 %v145, 32
%v147 = trunc i64 %v146 to i32
%v148 = lshr i64 %v137, 32
%v149 = trunc i64 %v148 to i32
%v150 = trunc i64 %v84 to i32
%v151 = add i64 %v63, 9432402831
%v152 = trunc i64 %v151 to i32
%v153 = xor i32 %v150, %v152
%v154 = xor i32 %v149, %v153
%v155 = zext i32 %v154 to i64
%v156 = and i64 %v155, 4294967295
%v157 = mul i64 %v156, 3449720151
%v158 = trunc i64 %v157 to i32
%v159 = add i64 %v3, 13272178845
%v160 = trunc i64 %v159 to i32
%v161 = xor i32 %v158, %v160
%v162 = xor i32 %v147, %v161
%v163 = zext i32 %v162 to i64
%v164 = and i64 %v163, 4294967295
%v165 = mul i64 %v164, 3528531795
%v166 = lshr i64 %v165, 32
%v167 = trunc i64 %v166 to i32
%v168 = lshr i64 %v157, 32
%v169 = trunc i64 %v168 to i32
%v170 = trunc i64 %v105 to i32
%v171 = add i64 %v3, 10617743076
%v172 = trunc i64 %v171 to i32
%v173 = xor i32 %v170, %v172
%v174 = xor i32 %v169, %v173
%v175 = zext i32 %v174 to i64
%v176 = and i64 %v175, 4294967295
%v177 = mul i64 %v176, 3528531795
%v178 = trunc i64 %v177 to i32
%v179 = add i64 %v63, 18864805662
%v180 = trunc i64 %v179 to i32
%v181 = xor i32 %v178, %v180
%v182 = xor i32 %v167, %v181
%v183 = zext i32 %v182 to i64
%v184 = and i64 %v183, 4294967295
%v185 = mul i64 %v184, 3449720151
%v186 = lshr i64 %v185, 32
%v187 = trunc i64 %v186 to i32
%v188 = lshr i64 %v177, 32
%v189 = trunc i64 %v188 to i32
%v190 = trunc i64 %v125 to i32
%v191 = add i64 %v63, 15720671385
%v192 = trunc i64 %v191 to i32
%v193 = xor i32 %v190, %v192
%v194 = xor i32 %v189, %v193
%v195 = zext i32 %v194 to i64
%v196 = and i64 %v195, 4294967295
%v197 = mul i64 %v196, 3449720151
%v198 = trunc i64 %v197 to i32
%v199 = add i64 %v3, 18581050383
%v200 = trunc i64 %v199 to i32
%v201 = xor i32 %v198, %v200
%v202 = xor i32 %v187, %v201
%v203 = zext i32 %v202 to i64
%v204 = and i64 %v203, 4294967295
%v205 = mul i64 %v204, 3528531795
%v206 = lshr i64 %v205, 32
%v207 = trunc i64 %v206 to i32
%v208 = lshr i64 %v197, 32
%v209 = trunc i64 %v208 to i32
%v210 = trunc i64 %v145 to i32
%v211 = add i64 %v3, 15926614614
%v212 = trunc i64 %v211 to i32
%v213 = xor i32 %v210, %v212
%v214 = xor i32 %v209, %v213
%v215 = zext i32 %v214 to i64
%v216 = and i64 %v215, 4294967295
%v217 = mul i64 %v216, 3528531795
%v218 = trunc i64 %v217 to i32
%v219 = add i64 %v63, 25153074216
%v220 = trunc i64 %v219 to i32
%v221 = xor i32 %v218, %v220
%v222 = xor i32 %v207, %v221
%v223 = zext i32 %v222 to i64
%v224 = and i64 %v223, 4294967295
%v225 = mul i64 %v224, 3449720151
%v226 = lshr i64 %v225, 32
%v227 = trunc i64 %v226 to i32
%v228 = lshr i64 %v217, 32
%v229 = trunc i64 %v228 to i32
%v230 = trunc i64 %v165 to i32
%v231 = add i64 %v63, 22008939939
%v232 = trunc i64 %v231 to i32
%v233 = xor i32 %v230, %v232
%v234 = xor i32 %v229, %v233
%v235 = zext i32 %v234 to i64
%v236 = and i64 %v235, 4294967295
%v237 = mul i64 %v236, 3449720151
%v238 = trunc i64 %v237 to i32
%v239 = add i64 %v3, 23889921921
%v240 = trunc i64 %v239 to i32
%v241 = xor i32 %v238, %v240
%v242 = xor i32 %v227, %v241
%v243 = trunc i64 %v225 to i32
%v244 = lshr i64 %v237, 32
%v245 = trunc i64 %v244 to i32
%v246 = trunc i64 %v185 to i32
%v247 = add i64 %v3, 21235486152
%v248 = trunc i64 %v247 to i32
%v249 = xor i32 %v246, %v248
%v250 = xor i32 %v245, %v249
%v251 = zext i32 %v250 to i64
%v252 = and i64 %v251, 4294967295
%v253 = mul i64 %v252, 3528531795
%v254 = lshr i64 %v253, 32
%v255 = trunc i64 %v254 to i32
%v256 = trunc i64 %v205 to i32
%v257 = add i64 %v63, 28297208493
%v258 = trunc i64 %v257 to i32
%v259 = xor i32 %v256, %v258
%v260 = xor i32 %v255, %v259
%v261 = trunc i64 %v253 to i32
%v262 = load i64, ptr %s42, align 1
%v265 = icmp slt i64 %v262, %v39
%v266 = icmp ne i1 %v265, false
br i1 %v266, label %b267, label %b263
b267:
%v268 = and i32 %v242, 8388607
%v269 = uitofp i32 %v268 to float
%v270 = fmul float %v269, 0x3e80000000000000
%v271 = fcmp olt float %v270, 0x3e7ad7f2a0000000
%v272 = select i1 %v271, float 0x3e7ad7f2a0000000, float %v270
%v273 = call float @llvm.log.f32(float %v272)
%v274 = fmul float 0xc000000000000000, %v273
%v275 = call float @llvm.sqrt.f32(float %v274)
%v276 = and i32 %v243, 8388607
%v277 = uitofp i32 %v276 to double
%v278 = fmul double %v277, 0x3ea921fb54442d18
%v279 = fptrunc double %v278 to float
%v280 = call float @llvm.arithmetic.fence.f32(float %v279)
%v281 = call float @llvm.sin.f32(float %v280)
%v282 = fmul float %v275, %v281
%v283 = call float @llvm.cos.f32(float %v280)
%v284 = fmul float %v275, %v283
%v285 = load i64, ptr %s42, align 1
%v288 = icmp slt i64 %v285, %v39
%v289 = icmp ne i1 %v288, false
%v290 = call float @llvm.fabs.f32(float %v282)
%v291 = fcmp olt float %v290, 0x4000000000000000
%v292 = icmp ne i1 %v291, false
%v293 = and i1 %v289, %v292
%v294 = icmp ne i1 %v293, false
br i1 %v294, label %b295, label %b286
b295:
%v296 = load i64, ptr %s42, align 1
%v297 = getelementptr float, ptr %v19, i64 %v296
store float %v282, ptr %v297, align 1
%v298 = load i64, ptr %s42, align 1
%v299 = add i64 %v298, 1
store i64 %v299, ptr %s42, align 1
br label %b287
b300:
br label %b286
b286:
br label %b287
b287:
%v301 = load i64, ptr %s42, align 1
%v304 = icmp slt i64 %v301, %v39
%v305 = icmp ne i1 %v304, false
%v306 = call float @llvm.fabs.f32(float %v284)
%v307 = fcmp olt float %v306, 0x4000000000000000
%v308 = icmp ne i1 %v307, false
%v309 = and i1 %v305, %v308
%v310 = icmp ne i1 %v309, false
br i1 %v310, label %b311, label %b302
b311:
%v312 = load i64, ptr %s42, align 1
%v313 = getelementptr float, ptr %v19, i64 %v312
store float %v284, ptr %v313, align 1
%v314 = load i64, ptr %s42, align 1
%v315 = add i64 %v314, 1
store i64 %v315, ptr %s42, align 1
br label %b303
b316:
br label %b302
b302:
br label %b303
b303:
br label %b264
b317:
br label %b263
b263:
br label %b264
b264:
%v318 = load i64, ptr %s42, align 1
%v321 = icmp slt i64 %v318, %v39
%v322 = icmp ne i1 %v321, false
br i1 %v322, label %b323, label %b319
b323:
%v324 = and i32 %v260, 8388607
%v325 = uitofp i32 %v324 to float
%v326 = fmul float %v325, 0x3e80000000000000
%v327 = fcmp olt float %v326, 0x3e7ad7f2a0000000
%v328 = select i1 %v327, float 0x3e7ad7f2a0000000, float %v326
%v329 = call float @llvm.log.f32(float %v328)
%v330 = fmul float 0xc000000000000000, %v329
%v331 = call float @llvm.sqrt.f32(float %v330)
%v332 = and i32 %v261, 8388607
%v333 = uitofp i32 %v332 to double
%v334 = fmul double %v333, 0x3ea921fb54442d18
%v335 = fptrunc double %v334 to float
%v336 = call float @llvm.arithmetic.fence.f32(float %v335)
%v337 = call float @llvm.sin.f32(float %v336)
%v338 = fmul float %v331, %v337
%v339 = call float @llvm.cos.f32(float %v336)
%v340 = fmul float %v331, %v339
%v341 = load i64, ptr %s42, align 1
%v344 = icmp slt i64 %v341, %v39
%v345 = icmp ne i1 %v344, false
%v346 = call float @llvm.fabs.f32(float %v338)
%v347 = fcmp olt float %v346, 0x4000000000000000
%v348 = icmp ne i1 %v347, false
%v349 = and i1 %v345, %v348
%v350 = icmp ne i1 %v349, false
br i1 %v350, label %b351, label %b342
b351:
%v352 = load i64, ptr %s42, align 1
%v353 = getelementptr float, ptr %v19, i64 %v352
store float %v338, ptr %v353, align 1
%v354 = load i64, ptr %s42, align 1
%v355 = add i64 %v354, 1
store i64 %v355, ptr %s42, align 1
br label %b343
b356:
br label %b342
b342:
br label %b343
b343:
%v357 = load i64, ptr %s42, align 1
%v360 = icmp slt i64 %v357, %v39
%v361 = icmp ne i1 %v360, false
%v362 = call float @llvm.fabs.f32(float %v340)
%v363 = fcmp olt float %v362, 0x4000000000000000
%v364 = icmp ne i1 %v363, false
%v365 = and i1 %v361, %v364
%v366 = icmp ne i1 %v365, false
br i1 %v366, label %b367, label %b358
b367:
%v368 = load i64, ptr %s42, align 1
%v369 = getelementptr float, ptr %v19, i64 %v368
store float %v340, ptr %v369, align 1
%v370 = load i64, ptr %s42, align 1
%v371 = add i64 %v370, 1
store i64 %v371, ptr %s42, align 1
br label %b359
b372:
br label %b358
b358:
br label %b359
b359:
br label %b320
b373:
br label %b319
b319:
br label %b320
b320:
%v374 = load i64, ptr %s41, align 1
%v375 = add i64 %v374, 1
store i64 %v375, ptr %s41, align 1
br label %b49
b49:
br label %b43
b44:
%v376 = load i64, ptr %s41, align 1
%v377 = load i64, ptr %s42, align 1
br label %b35
b35:
%v378 = load i64, ptr %s28, align 1
%v379 = add i64 %v378, 1
store i64 %v379, ptr %s28, align 1
br label %b29
b30:
ret i32 0
}

declare double @llvm.fabs.f64(double)

define i32 @tf2hlo_philox_truncated_normal_f64(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%s28 = alloca i64
%s41 = alloca i64
%s42 = alloca i64
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v20 = mul i64 %v15, 8
%v21 = add i64 %v20, 16
%v22 = sub i64 %v21, 1
%v23 = sdiv i64 %v22, 16
%v24 = mul i64 %p2, 256
%v25 = mul i64 %p3, 256
%v26 = icmp slt i64 %v25, %v23
%v27 = select i1 %v26, i64 %v25, i64 %v23
store i64 %v24, ptr %s28, align 1
br label %b29
b29:
%v31 = load i64, ptr %s28, align 1
%v32 = icmp slt i64 %v31, %v27
br i1 %v32, label %b33, label %b30
b33:
%v34 = load i64, ptr %s28, align 1
%v36 = mul i64 %v34, 2
%v37 = add i64 %v36, 2
%v38 = icmp slt i64 %v37, %v15
%v39 = select i1 %v38, i64 %v37, i64 %v15
%v40 = mul i64 %v36, 64
store i64 %v40, ptr %s41, align 1
store i64 %v36, ptr %s42, align 1
br label %b43
b43:
%v45 = load i64, ptr %s42, align 1
%v46 = icmp slt i64 %v45, %v39
%v47 = icmp ne i1 %v46, false
br i1 %v47, label %b48, label %b44
b48:
%v50 = load i64, ptr %s41, align 1
%v51 = add i64 %v8, %v50
%v52 = trunc i64 %v51 to i32
%v53 = zext i32 %v52 to i64
%v54 = and i64 %v53, 4294967295
%v55 = mul i64 %v54, 3528531795
%v56 = lshr i64 %v55, 32
%v57 = trunc i64 %v56 to i32
%v58 = icmp ult i64 %v51, %v50
%v59 = zext i1 %v58 to i64
%v60 = add i64 %v13, %v59
%v61 = lshr i64 %v60, 32
%v62 = trunc i64 %v61 to i32
%v63 = lshr i64 %v3, 32
%v64 = add i64 %v63, 0
%v65 = trunc i64 %v64 to i32
%v66 = xor i32 %v62, %v65
%v67 = xor i32 %v57, %v66
%v68 = zext i32 %v67 to i64
%v69 = and i64 %v68, 4294967295
%v70 = mul i64 %v69, 3449720151
%v71 = lshr i64 %v70, 32
%v72 = trunc i64 %v71 to i32
%v73 = trunc i64 %v60 to i32
%v74 = zext i32 %v73 to i64
%v75 = and i64 %v74, 4294967295
%v76 = mul i64 %v75, 3449720151
%v77 = trunc i64 %v76 to i32
%v78 = add i64 %v3, 2654435769
%v79 = trunc i64 %v78 to i32
%v80 = xor i32 %v77, %v79
%v81 = xor i32 %v72, %v80
%v82 = zext i32 %v81 to i64
%v83 = and i64 %v82, 4294967295
%v84 = mul i64 %v83, 3528531795
%v85 = lshr i64 %v84, 32
%v86 = trunc i64 %v85 to i32
%v87 = lshr i64 %v76, 32
%v88 = trunc i64 %v87 to i32
%v89 = lshr i64 %v51, 32
%v90 = trunc i64 %v89 to i32
%v91 = add i64 %v3, 0
%v92 = trunc i64 %v91 to i32
%v93 = xor i32 %v90, %v92
%v94 = xor i32 %v88, %v93
%v95 = zext i32 %v94 to i64
%v96 = and i64 %v95, 4294967295
%v97 = mul i64 %v96, 3528531795
%v98 = trunc i64 %v97 to i32
%v99 = add i64 %v63, 6288268554
%v100 = trunc i64 %v99 to i32
%v101 = xor i32 %v98, %v100
%v102 = xor i32 %v86, %v101
%v103 = zext i32 %v102 to i64
%v104 = and i64 %v103, 4294967295
%v105 = mul i64 %v104, 3449720151
%v106 = lshr i64 %v105, 32
%v107 = trunc i64 %v106 to i32
%v108 = lshr i64 %v97, 32
%v109 = trunc i64 %v108 to i32
%v110 = trunc i64 %v55 to i32
%v111 = add i64 %v63, 3144134277
%v112 = trunc i64 %v111 to i32
%v113 = xor i32 %v110, %v112
%v114 = xor i32 %v109, %v113
%v115 = zext i32 %v114 to i64
%v116 = and i64 %v115, 4294967295
%v117 = mul i64 %v116, 3449720151
%v118 = trunc i64 %v117 to i32
%v119 = add i64 %v3, 7963307307
%v120 = trunc i64 %v119 to i32
%v121 = xor i32 %v118, %v120
%v122 = xor i32 %v107, %v121
%v123 = zext i32 %v122 to i64
%v124 = and i64 %v123, 4294967295
%v125 = mul i64 %v124, 3528531795
%v126 = lshr i64 %v125, 32
%v127 = trunc i64 %v126 to i32
%v128 = lshr i64 %v117, 32
%v129 = trunc i64 %v128 to i32
%v130 = trunc i64 %v70 to i32
%v131 = add i64 %v3, 5308871538
%v132 = trunc i64 %v131 to i32
%v133 = xor i32 %v130, %v132
%v134 = xor i32 %v129, %v133
%v135 = zext i32 %v134 to i64
%v136 = and i64 %v135, 4294967295
%v137 = mul i64 %v136, 3528531795
%v138 = trunc i64 %v137 to i32
%v139 = add i64 %v63, 12576537108
%v140 = trunc i64 %v139 to i32
%v141 = xor i32 %v138, %v140
%v142 = xor i32 %v127, %v141
%v143 = zext i32 %v142 to i64
%v144 = and i64 %v143, 4294967295
%v145 = mul i64 %v144, 3449720151
%v146 = lshr i64 %v145, 32
%v147 = trunc i64 %v146 to i32
%v148 = lshr i64 %v137, 32
%v149 = trunc i64 %v148 to i32
%v150 = trunc i64 %v84 to i32
%v151 = add i64 %v63, 9432402831
%v152 = trunc i64 %v151 to i32
%v153 = xor i32 %v150, %v152
%v154 = xor i32 %v149, %v153
%v155 = zext i32 %v154 to i64
%v156 = and i64 %v155, 4294967295
%v157 = mul i64 %v156, 3449720151
%v158 = trunc i64 %v157 to i32
%v159 = add i64 %v3, 13272178845
%v160 = trunc i64 %v159 to i32
%v161 = xor i32 %v158, %v160
%v162 = xor i32 %v147, %v161
%v163 = zext i32 %v162 to i64
%v164 = and i64 %v163, 4294967295
%v165 = mul i64 %v164, 3528531795
%v166 = lshr i64 %v165, 32
%v167 = trunc i64 %v166 to i32
%v168 = lshr i64 %v157, 32
%v169 = trunc i64 %v168 to i32
%v170 = trunc i64 %v105 to i32
%v171 = add i64 %v3, 10617743076
%v172 = trunc i64 %v171 to i32
%v173 = xor i32 %v170, %v172
%v174 = xor i32 %v169, %v173
%v175 = zext i32 %v174 to i64
%v176 = and i64 %v175, 4294967295
%v177 = mul i64 %v176, 3528531795
%v178 = trunc i64 %v177 to i32
%v179 = add i64 %v63, 18864805662
%v180 = trunc i64 %v179 to i32
%v181 = xor i32 %v178, %v180
%v182 = xor i32 %v167, %v181
%v183 = zext i32 %v182 to i64
%v184 = and i64 %v183, 4294967295
%v185 = mul i64 %v184, 3449720151
%v186 = lshr i64 %v185, 32
%v187 = trunc i64 %v186 to i32
%v188 = lshr i64 %v177, 32
%v189 = trunc i64 %v188 to i32
%v190 = trunc i64 %v125 to i32
%v191 = add i64 %v63, 15720671385
%v192 = trunc i64 %v191 to i32
%v193 = xor i32 %v190, %v192
%v194 = xor i32 %v189, %v193
%v195 = zext i32 %v194 to i64
%v196 = and i64 %v195, 4294967295
%v197 = mul i64 %v196, 3449720151
%v198 = trunc i64 %v197 to i32
%v199 = add i64 %v3, 18581050383
%v200 = trunc i64 %v199 to i32
%v201 = xor i32 %v198, %v200
%v202 = xor i32 %v187, %v201
%v203 = zext i32 %v202 to i64
%v204 = and i64 %v203, 4294967295
%v205 = mul i64 %v204, 3528531795
%v206 = lshr i64 %v205, 32
%v207 = trunc i64 %v206 to i32
%v208 = lshr i64 %v197, 32
%v209 = trunc i64 %v208 to i32
%v210 = trunc i64 %v145 to i32
%v211 = add i64 %v3, 15926614614
%v212 = trunc i64 %v211 to i32
%v213 = xor i32 %v210, %v212
%v214 = xor i32 %v209, %v213
%v215 = zext i32 %v214 to i64
%v216 = and i64 %v215, 4294967295
%v217 = mul i64 %v216, 3528531795
%v218 = trunc i64 %v217 to i32
%v219 = add i64 %v63, 25153074216
%v220 = trunc i64 %v219 to i32
%v221 = xor i32 %v218, %v220
%v222 = xor i32 %v207, %v221
%v223 = zext i32 %v222 to i64
%v224 = and i64 %v223, 4294967295
%v225 = mul i64 %v224, 3449720151
%v226 = lshr i64 %v225, 32
%v227 = trunc i64 %v226 to i32
%v228 = lshr i64 %v217, 32
%v229 = trunc i64 %v228 to i32
%v230 = trunc i64 %v165 to i32
%v231 = add i64 %v63, 22008939939
%v232 = trunc i64 %v231 to i32
%v233 = xor i32 %v230, %v232
%v234 = xor i32 %v229, %v233
%v235 = zext i32 %v234 to i64
%v236 = and i64 %v235, 4294967295
%v237 = mul i64 %v236, 3449720151
%v238 = trunc i64 %v237 to i32
%v239 = add i64 %v3, 23889921921
%v240 = trunc i64 %v239 to i32
%v241 = xor i32 %v238, %v240
%v242 = xor i32 %v227, %v241
%v243 = trunc i64 %v225 to i32
%v244 = lshr i64 %v237, 32
%v245 = trunc i64 %v244 to i32
%v246 = trunc i64 %v185 to i32
%v247 = add i64 %v3, 21235486152
%v248 = trunc i64 %v247 to i32
%v249 = xor i32 %v246, %v248
%v250 = xor i32 %v245, %v249
%v251 = zext i32 %v250 to i64
%v252 = and i64 %v251, 4294967295
%v253 = mul i64 %v252, 3528531795
%v254 = lshr i64 %v253, 32
%v255 = trunc i64 %v254 to i32
%v256 = trunc i64 %v205 to i32
%v257 = add i64 %v63, 28297208493
%v258 = trunc i64 %v257 to i32
%v259 = xor i32 %v256, %v258
%v260 = xor i32 %v255, %v259
%v261 = trunc i64 %v253 to i32
%v262 = load i64, ptr %s42, align 1
%v265 = icmp slt i64 %v262, %v39
%v266 = icmp ne i1 %v265, false
br i1 %v266, label %b267, label %b263
b267:
%v268 = zext i32 %v243 to i64
%v269 = and i64 %v268, 4294967295
%v270 = and i32 %v242, 1048575
%v271 = zext i32 %v270 to i64
%v272 = shl i64 %v271, 32
%v273 = or i64 %v269, %v272
%v274 = uitofp i64 %v273 to double
%v275 = fmul double %v274, 0x3cb0000000000000
%v276 = fcmp olt double %v275, 0x3e7ad7f29abcaf48
%v277 = select i1 %v276, double 0x3e7ad7f29abcaf48, double %v275
%v278 = call double @llvm.log.f64(double %v277)
%v279 = fmul double 0xc000000000000000, %v278
%v280 = call double @llvm.sqrt.f64(double %v279)
%v281 = zext i32 %v261 to i64
%v282 = and i64 %v281, 4294967295
%v283 = and i32 %v260, 1048575
%v284 = zext i32 %v283 to i64
%v285 = shl i64 %v284, 32
%v286 = or i64 %v282, %v285
%v287 = uitofp i64 %v286 to double
%v288 = fmul double %v287, 0x3cd921fb54442d18
%v289 = call double @llvm.sin.f64(double %v288)
%v290 = fmul double %v280, %v289
%v291 = call double @llvm.cos.f64(double %v288)
%v292 = fmul double %v280, %v291
%v293 = load i64, ptr %s42, align 1
%v296 = icmp slt i64 %v293, %v39
%v297 = icmp ne i1 %v296, false
%v298 = call double @llvm.fabs.f64(double %v290)
%v299 = fcmp olt double %v298, 0x4000000000000000
%v300 = icmp ne i1 %v299, false
%v301 = and i1 %v297, %v300
%v302 = icmp ne i1 %v301, false
br i1 %v302, label %b303, label %b294
b303:
%v304 = load i64, ptr %s42, align 1
%v305 = getelementptr double, ptr %v19, i64 %v304
store double %v290, ptr %v305, align 1
%v306 = load i64, ptr %s42, align 1
%v307 = add i64 %v306, 1
store i64 %v307, ptr %s42, align 1
br label %b295
b308:
br label %b294
b294:
br label %b295
b295:
%v309 = load i64, ptr %s42, align 1
%v312 = icmp slt i64 %v309, %v39
%v313 = icmp ne i1 %v312, false
%v314 = call double @llvm.fabs.f64(double %v292)
%v315 = fcmp olt double %v314, 0x4000000000000000
%v316 = icmp ne i1 %v315, false
%v317 = and i1 %v313, %v316
%v318 = icmp ne i1 %v317, false
br i1 %v318, label %b319, label %b310
b319:
%v320 = load i64, ptr %s42, align 1
%v321 = getelementptr double, ptr %v19, i64 %v320
store double %v292, ptr %v321, align 1
%v322 = load i64, ptr %s42, align 1
%v323 = add i64 %v322, 1
store i64 %v323, ptr %s42, align 1
br label %b311
b324:
br label %b310
b310:
br label %b311
b311:
br label %b264
b325:
br label %b263
b263:
br label %b264
b264:
%v326 = load i64, ptr %s41, align 1
%v327 = add i64 %v326, 1
store i64 %v327, ptr %s41, align 1
br label %b49
b49:
br label %b43
b44:
%v328 = load i64, ptr %s41, align 1
%v329 = load i64, ptr %s42, align 1
br label %b35
b35:
%v330 = load i64, ptr %s28, align 1
%v331 = add i64 %v330, 1
store i64 %v331, ptr %s28, align 1
br label %b29
b30:
ret i32 0
}

define i32 @tf2hlo_philox_permutation_s64(i64 %p0, i64 %p1, i64 %p2, i64 %p3) #0 {
%s20 = alloca [1024 x i32], align 16
%s22 = alloca i64
%s37 = alloca i64
%s49 = alloca i64
%s77 = alloca i64
%v0 = inttoptr i64 %p0 to ptr
%v1 = load i64, ptr %v0, align 1
%v2 = inttoptr i64 %v1 to ptr
%v3 = load i64, ptr %v2, align 1
%v4 = inttoptr i64 %p0 to ptr
%v5 = getelementptr i64, ptr %v4, i64 1
%v6 = load i64, ptr %v5, align 1
%v7 = inttoptr i64 %v6 to ptr
%v8 = load i64, ptr %v7, align 1
%v9 = inttoptr i64 %p0 to ptr
%v10 = getelementptr i64, ptr %v9, i64 2
%v11 = load i64, ptr %v10, align 1
%v12 = inttoptr i64 %v11 to ptr
%v13 = load i64, ptr %v12, align 1
%v14 = inttoptr i64 %p1 to ptr
%v15 = load i64, ptr %v14, align 1
%v16 = inttoptr i64 %p0 to ptr
%v17 = getelementptr i64, ptr %v16, i64 3
%v18 = load i64, ptr %v17, align 1
%v19 = inttoptr i64 %v18 to ptr
%v21 = sub i64 %v15, 3
store i64 0, ptr %s22, align 1
br label %b23
b23:
%v25 = load i64, ptr %s22, align 1
%v26 = icmp slt i64 %v25, %v21
br i1 %v26, label %b27, label %b24
b27:
%v28 = load i64, ptr %s22, align 1
%v30 = insertelement <1 x i64> poison, i64 %v28, i32 0
%v31 = shufflevector <1 x i64> %v30, <1 x i64> poison, <4 x i32> zeroinitializer
%v32 = add <4 x i64> %v31, <i64 0, i64 1, i64 2, i64 3>
%v33 = getelementptr i64, ptr %v19, i64 %v28
store <4 x i64> %v32, ptr %v33, align 1
br label %b29
b29:
%v34 = load i64, ptr %s22, align 1
%v35 = add i64 %v34, 4
store i64 %v35, ptr %s22, align 1
br label %b23
b24:
%v36 = and i64 %v15, -4
store i64 %v36, ptr %s37, align 1
br label %b38
b38:
%v40 = load i64, ptr %s37, align 1
%v41 = icmp slt i64 %v40, %v15
br i1 %v41, label %b42, label %b39
b42:
%v43 = load i64, ptr %s37, align 1
%v45 = getelementptr i64, ptr %v19, i64 %v43
store i64 %v43, ptr %v45, align 1
br label %b44
b44:
%v46 = load i64, ptr %s37, align 1
%v47 = add i64 %v46, 1
store i64 %v47, ptr %s37, align 1
br label %b38
b39:
%v48 = sub i64 %v15, 1
store i64 0, ptr %s49, align 1
br label %b50
b50:
%v52 = load i64, ptr %s49, align 1
%v53 = icmp slt i64 %v52, %v48
br i1 %v53, label %b54, label %b51
b54:
%v55 = load i64, ptr %s49, align 1
%v57 = add i64 %v55, 1024
%v58 = sub i64 %v15, 1
%v59 = icmp slt i64 %v57, %v58
%v60 = select i1 %v59, i64 %v57, i64 %v58
%v61 = ptrtoint ptr %s20 to i64
%v62 = call i8 (...) @has_avx2()
%v65 = zext i8 %v62 to i64
%v66 = icmp ne i64 %v65, 0
br i1 %v66, label %b67, label %b63
b67:
%v68 = sdiv i64 %v55, 4
%v69 = sub i64 %v60, %v55
%v70 = mul i64 4, %v69
%v71 = call i64 @_fill2(i64 %v3, i64 %v8, i64 %v13, i64 %v68, i64 %v70, i64 %v61)
br label %b64
b72:
br label %b63
b63:
%v73 = sdiv i64 %v55, 4
%v74 = sub i64 %v60, %v55
%v75 = mul i64 4, %v74
%v76 = call i64 @_fill3(i64 %v3, i64 %v8, i64 %v13, i64 %v73, i64 %v75, i64 %v61)
br label %b64
b64:
store i64 %v55, ptr %s77, align 1
br label %b78
b78:
%v80 = load i64, ptr %s77, align 1
%v81 = icmp slt i64 %v80, %v60
br i1 %v81, label %b82, label %b79
b82:
%v83 = load i64, ptr %s77, align 1
%v85 = sub i64 %v83, %v55
%v86 = getelementptr i32, ptr %s20, i64 %v85
%v87 = load i32, ptr %v86, align 1
%v88 = zext i32 %v87 to i64
%v89 = sub i64 %v15, %v83
%v90 = urem i64 %v88, %v89
%v91 = add i64 %v83, %v90
%v92 = getelementptr i64, ptr %v19, i64 %v91
%v93 = load i64, ptr %v92, align 1
%v94 = getelementptr i64, ptr %v19, i64 %v83
%v95 = load i64, ptr %v94, align 1
%v96 = getelementptr i64, ptr %v19, i64 %v83
store i64 %v93, ptr %v96, align 1
%v97 = getelementptr i64, ptr %v19, i64 %v91
store i64 %v95, ptr %v97, align 1
br label %b84
b84:
%v98 = load i64, ptr %s77, align 1
%v99 = add i64 %v98, 1
store i64 %v99, ptr %s77, align 1
br label %b78
b79:
br label %b56
b56:
%v100 = load i64, ptr %s49, align 1
%v101 = add i64 %v100, 1024
store i64 %v101, ptr %s49, align 1
br label %b50
b51:
ret i32 0
}

attributes #0 = { nounwind uwtable }
